package loadgen

import (
	"context"
	"reflect"
)

// A singleScript gives the one request of each session. The engine can play such a session
// with no goroutine waiting for the reply, which more than halves the memory of a stream.
type singleScript func(index int, warmup bool) Request

func (script singleScript) play(ctx context.Context, s *Session) error {
	_, err := s.Do(ctx, script(s.Index(), s.Warmup()))
	return err
}

func (script singleScript) plan() Plan { return Plan{Script: script.play, single: script} }

// singleRequest returns nil unless the plan's Script is still that of a singleScript. Another
// workload may have prepared the plan and then wrapped or replaced its Script.
func (p *Plan) singleRequest() singleScript {
	if p.single == nil || reflect.ValueOf(p.Script).Pointer() != reflect.ValueOf(p.single.play).Pointer() {
		return nil
	}
	return p.single
}

// playSingle starts a session and returns. It does what play would with script.play.
func (e *engine) playSingle(ctx context.Context, s *Session, script singleScript) {
	req := script(s.index, s.warmup)
	x := exchanges.Get().(*exchange)
	if err := e.begin(x, s, &req); err != nil {
		e.failScript(err)
		e.leave(s)
		return
	}
	e.client.Go(ctx, &x.request, &x.reply, func() {
		e.end(x)
		x.release()
		e.leave(s)
	})
}
