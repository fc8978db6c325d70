package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/goloadgen/go-loadgen/tokenizer"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

func ExampleClient_Tokenizer() {
	dir, err := hub.FromEnv().Tokenizer(context.Background(), "openai-community/gpt2")
	if err != nil {
		log.Fatal(err)
	}
	tok, err := tokenizer.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tok.Encode("Hello world"))
}
