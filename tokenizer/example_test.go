package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/goloadgen/go-loadgen/tokenizer"
)

func Example() {
	tok, err := tokenizer.Load("testdata/tiny")
	if err != nil {
		log.Fatal(err)
	}
	ids := tok.Encode("go on")
	fmt.Println(ids, tok.Decode(ids))
	fmt.Println(tok.EncodeSpecial("go on")) // as a server counts a completion's prompt
	// Output:
	// [6 8] go on
	// [0 6 8]
}

func ExampleTokenizer_Chat() {
	tok, err := tokenizer.Load("testdata/tiny")
	if err != nil {
		log.Fatal(err)
	}
	prompt, err := tok.Chat(
		[]tokenizer.Message{{Role: "user", Content: "go on"}},
		tokenizer.ChatOptions{Args: map[string]any{"enable_thinking": true}},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(prompt)
	// Output: <s>[user] go on [assistant] <think>
}

func ExampleTokenizer_Words() {
	tok, err := tokenizer.Load("testdata/tiny")
	if err != nil {
		log.Fatal(err)
	}
	for id, word := range tok.Words() {
		fmt.Printf("%d %q\n", id, word)
	}
	// Output:
	// 5 " g"
	// 6 " go"
	// 8 " on"
}
