package replay_test

import (
	"context"
	"fmt"
	"log"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

func Example() {
	server, err := loadgentest.Start(loadgentest.Options{Speed: 100})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	ctx := context.Background()
	recording, err := replay.Load(ctx, replay.Source{Path: "testdata/arrivals.jsonl"})
	if err != nil {
		log.Panic(err)
	}
	cfg := recording.Configure(loadgen.Config{URL: server.URL}, replay.Options{Speed: 100})
	res, err := loadgen.Run(ctx, cfg)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(recording)
	fmt.Println(res.Completed, "completed, with", res.OutputTokens, "output tokens")
	// Output:
	// a Mooncake trace with 3 requests over 2.5s
	// 3 completed, with 60 output tokens
}
