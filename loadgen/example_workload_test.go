package loadgen_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// followUp is a long question and then a short one.
type followUp struct{}

func (followUp) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	composer, err := loadgen.Synthetic{ISL: 200}.Compose(ctx, setup, 0, true)
	if err != nil {
		return loadgen.Plan{}, err
	}
	plan := composer.Plan
	// Each session has two requests, which lets Progress count towards the end.
	plan.Extent = func(sessions int, _ time.Duration) (int, time.Duration) { return 2 * sessions, 0 }
	plan.Script = func(ctx context.Context, s *loadgen.Session) error {
		conversation := composer.Begin(s.Index(), s.Warmup())
		for _, isl := range []int{200, 20} {
			record, err := s.Do(ctx, conversation.Ask(isl, 10))
			if err != nil || !record.OK() {
				return err
			}
			conversation.Hear(record)
		}
		return nil
	}
	return plan, nil
}

func ExampleSynthetic_Compose() {
	for req, err := range loadgen.Requests(context.Background(), loadgen.Config{Workload: followUp{}, Requests: 1}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("turn", req.Turn, "has", req.InputTokens, "tokens")
	}
	// Output:
	// turn 1 has 200 tokens
	// turn 2 has 230 tokens
}

// titles embeds numbered texts, four to a request.
type titles struct{}

func (titles) Prepare(_ context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	return loadgen.PrepareBatches(setup, 4, func(loadgen.Setup) (loadgen.Plan, error) {
		return loadgen.Plan{Request: func(index int, _ bool) loadgen.Request {
			return loadgen.Request{Prompt: loadgen.Text{fmt.Sprint("title ", index)}}
		}}, nil
	})
}

func ExamplePrepareBatches() {
	server := startServer("")
	defer server.Close()

	res, err := loadgen.Run(context.Background(), loadgen.Config{URL: server.URL, API: loadgen.Embeddings, Workload: titles{}, Requests: 5})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(res.Batched(), res.Tokens.Inputs)
	// Output: true 20
}

func ExampleServer() {
	running := startServer("")
	defer running.Close()

	server, err := loadgen.NewServer(loadgen.Config{URL: running.URL, APIKey: "sk-not-for-logs"})
	if err != nil {
		fmt.Println(err)
		return
	}
	health, _, _ := server.Call(context.Background(), http.MethodGet, "/health", nil)
	models, _, _ := server.ListModels(context.Background())
	fmt.Println(health, models, server.Redact("started with --api-key sk-not-for-logs"))
	// Output: 200 200 started with --api-key [redacted]
}

// tiers sends a dataset's prompts, every fourth as a request of low priority.
type tiers struct{ loadgen.Dataset }

func (w tiers) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	plan, err := w.PrepareRequests(ctx, setup)
	if err != nil {
		return plan, err
	}
	plan.Classes = []loadgen.Class{{Name: "interactive", SLO: "max_ttft<=1m"}, {Name: "background"}}
	plan.ClassOf = func(index int, _ bool) int { return index % 4 / 3 }
	prompt := plan.Request
	plan.Request = func(index int, warmup bool) loadgen.Request {
		req := prompt(index, warmup)
		req.ExtraBody = map[string]any{"priority": plan.ClassOf(index, warmup)}
		return req
	}
	return plan, nil
}

func ExampleDataset_PrepareRequests() {
	server := startServer("")
	defer server.Close()

	workload := tiers{loadgen.Dataset{Path: "testdata/questions.jsonl", OSL: 8}}
	res, err := loadgen.Run(context.Background(), loadgen.Config{URL: server.URL, Workload: workload})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, name := range res.GroupNames("class") {
		fmt.Println(name, res.Groups["class"][name].Completed)
	}
	fmt.Println(res.SLO[0].Class, res.SLO[0].Held)
	// Output:
	// background 1
	// interactive 3
	// interactive true
}

// A workload that writes its own prompts calls Find in its Prepare, with the Setup that it is given.
func ExampleTokenizerFinder_Find() {
	running := startServer("")
	defer running.Close()
	server, err := loadgen.NewServer(loadgen.Config{URL: running.URL})
	if err != nil {
		fmt.Println(err)
		return
	}

	var finder loadgen.TokenizerFinder
	found, err := finder.Find(context.Background(), loadgen.Setup{Server: server}, false)
	fmt.Println(found.Name, found.Local != nil, found.Server != nil, err)
	// Output: server false true <nil>
}
