package loadgen_test

import (
	"context"
	"fmt"
	"log"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// Three prompts that share their first four tokens. With no Tokenizer, a word stands for a token.
func ExampleSynthetic() {
	cfg := loadgen.Config{
		Workload: loadgen.Synthetic{ISL: 8, OSL: 100, RangeRatio: 0.8, PrefixLen: 4},
		Requests: 3,
		Salt:     "example",
	}
	for req, err := range loadgen.Requests(context.Background(), cfg) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(req.InputTokens, req.OutputTokens, req.Prompt)
	}
	// Output:
	// 7 85 road general station named human rise level
	// 6 97 road general station named ice page
	// 6 93 road general station named idea men
}
