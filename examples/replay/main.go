// Replay plays a small trace against a simulated server, and prints the summary.
//
//	go run ./examples/replay [TRACE]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

// sample is a Mooncake trace. Requests that start with the same ids start with the same text.
const sample = `{"timestamp": 0, "input_length": 1024, "output_length": 40, "hash_ids": [1, 2]}
{"timestamp": 2000, "input_length": 1536, "output_length": 20, "hash_ids": [1, 2, 3]}
{"timestamp": 3500, "input_length": 1024, "output_length": 60, "hash_ids": [1, 4]}
{"timestamp": 6000, "input_length": 2048, "output_length": 30, "hash_ids": [1, 2, 3, 5]}
`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	recording, err := load(ctx)
	if err != nil {
		return err
	}
	server, err := loadgentest.Start(loadgentest.Options{Speed: 10})
	if err != nil {
		return err
	}
	defer server.Close()

	cfg := recording.Configure(loadgen.Config{URL: server.URL}, replay.Options{Speed: 10})
	res, err := loadgen.Run(ctx, cfg)
	if err != nil {
		return err
	}
	fmt.Println("Replayed", recording)
	fmt.Print(res.Summary())
	return nil
}

// load reads the trace that the command line names, or else the sample.
func load(ctx context.Context) (*replay.Recording, error) {
	if len(os.Args) > 1 {
		return replay.Load(ctx, replay.Source{Path: os.Args[1]})
	}
	dir, err := os.MkdirTemp("", "replay")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "sample.jsonl")
	if err := os.WriteFile(path, []byte(sample), 0o600); err != nil {
		return nil, err
	}
	return replay.Load(ctx, replay.Source{Path: path})
}
