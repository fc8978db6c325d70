// Conversation is a workload of its own: users who chat for several turns, and think between them.
//
//	go run ./examples/conversation -url http://127.0.0.1:8000
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

type conversation struct {
	Turns int           `json:"turns"`
	Think time.Duration `json:"think_ns"`
}

func (c conversation) Prepare(_ context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	settings, err := json.Marshal(c)
	script := func(ctx context.Context, s *loadgen.Session) error { return c.chat(ctx, s, setup.Salt) }
	return loadgen.Plan{Script: script, Settings: settings}, err
}

func (c conversation) chat(ctx context.Context, s *loadgen.Session, salt string) error {
	opening := fmt.Sprintf("%s, reader %d: tell me a story.", salt, s.Index())
	history := []loadgen.Message{{Role: "user", Content: loadgen.Text{opening}}}
	seen := 0 // tokens of the history that the server may have cached
	for turn := range c.Turns {
		if turn > 0 {
			s.Pause(c.Think)
		}
		record, err := s.Do(ctx, loadgen.Request{Messages: history, OutputTokens: 64, CachedTokens: seen, Turn: turn + 1, KeepReply: true})
		if err != nil || !record.OK() {
			return err // after a failed request, this user leaves and the run goes on
		}
		seen = record.InputTokens + record.OutputTokens
		history = append(history,
			loadgen.Message{Role: "assistant", Content: loadgen.Text{record.Reply.Text}},
			loadgen.Message{Role: "user", Content: loadgen.Text{"Go on."}})
	}
	return nil
}

func main() {
	url := flag.String("url", "http://127.0.0.1:8000", "the server")
	flag.Parse()

	res, err := loadgen.Run(context.Background(), loadgen.Config{
		URL:         *url,
		API:         loadgen.Chat,
		Workload:    conversation{Turns: 4, Think: 100 * time.Millisecond},
		Concurrency: 8,
		Requests:    16, // sessions
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d turns, median TTFT %v\n", res.Completed, res.TTFT.Quantile(0.5))
}
