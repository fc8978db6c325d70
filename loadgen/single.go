package loadgen

import "context"

// singleScript returns the script that a Plan.Request stands for.
func singleScript(request func(index int, warmup bool) Request) func(context.Context, *Session) error {
	return func(ctx context.Context, s *Session) error {
		_, err := s.Do(ctx, request(s.index, s.warmup))
		return err
	}
}

// playSingle starts a session of a Plan.Request, and returns. No goroutine waits for the
// reply, which more than halves the memory of a stream.
func (e *engine) playSingle(ctx context.Context, s *Session) {
	req := e.plan.Request(s.index, s.warmup)
	x := exchanges.Get().(*exchange)
	if err := e.begin(x, s, &req); err != nil {
		e.failScript(err)
		e.leave(s)
		return
	}
	e.client[e.serverOf(s.index)].Go(ctx, &x.request, &x.reply, func() {
		e.end(x)
		x.release()
		e.leave(s)
	})
}
