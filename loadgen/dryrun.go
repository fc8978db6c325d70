package loadgen

import (
	"context"
	"errors"
	"iter"
	"math"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// Requests yields what [Run] would send for cfg, warm-up first. It contacts no server,
// though the workload may, as a [TokenizerFinder] does.
// Sessions play one after another, and each request seems to succeed at once. If only a
// duration would end the run, the sequence has no end. An error is its last element.
// Messages with images or tool calls are in RawPrompt, in the chat API's form.
func Requests(ctx context.Context, cfg Config) iter.Seq2[Request, error] {
	return func(yield func(Request, error) bool) {
		j, err := newJob(cfg)
		if err == nil {
			err = j.prepare(ctx)
		}
		if err != nil {
			yield(Request{}, err)
			return
		}

		ctx, cancel := context.WithCancel(ctx)
		dry := &dryRun{job: j, over: ctx.Done(), requests: make(chan Request), seen: make(chan struct{})}
		go func() {
			defer close(dry.requests)
			err = dry.play(ctx)
		}()
		defer func() {
			cancel()
			for range dry.requests {
				continue // until the scripts have returned
			}
		}()
		for req := range dry.requests {
			if !yield(req, nil) {
				return
			}
			select {
			case dry.seen <- struct{}{}:
			case <-ctx.Done():
			}
		}
		if err != nil {
			yield(Request{}, err)
		}
	}
}

// A dryRun hands requests to the iterator's goroutine, because scripts may send from many.
type dryRun struct {
	*job
	over     <-chan struct{}
	requests chan Request
	seen     chan struct{}
}

func (d *dryRun) play(ctx context.Context) error {
	script, measured := d.plan.Script, math.MaxInt
	if script == nil {
		script = singleScript(d.plan.Request)
	}
	if total := d.sessions(); total > 0 {
		measured = d.Shard.share(total)
	}
	for _, phase := range []struct {
		warmup   bool
		sessions int
	}{{true, d.Shard.share(d.Warmup)}, {false, measured}} {
		for n := range phase.sessions {
			err := script(ctx, &Session{host: d, index: d.Shard.nth(n), warmup: phase.warmup})
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err != nil && !errors.Is(err, errRunOver) {
				return err
			}
		}
	}
	return nil
}

func (d *dryRun) do(ctx context.Context, s *Session, req *Request) (Record, error) {
	route := d.routeOf(s)
	req.Class = route.Name
	if _, err := route.body.appendBody(nil, req); err != nil {
		return Record{}, err
	}
	if req.idText != nil {
		req.TokenIDs, req.idText = prompt.ParseIDs(req.idText), nil
	}
	if req.chat != nil {
		req.Prompt, req.Messages, req.RawPrompt = nil, nil, protocol.AppendChat(nil, req.chat)
	}
	select {
	case d.requests <- *req:
	case <-ctx.Done():
		return Record{}, errRunOver
	}
	select {
	case <-d.seen:
	case <-d.over:
		return Record{}, errRunOver
	}
	return Record{
		Session: s.index, Warmup: s.warmup,
		InputTokens: req.InputTokens, OutputTokens: req.OutputTokens, FinishReason: "length",
	}, nil
}

func (*dryRun) ready(context.Context, *Session) error { return nil }
func (d *dryRun) stopping() <-chan struct{}           { return d.over }
