package loadgen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A server that still works on earlier requests is asked again for this long to reset its cache.
const resetPatience, resetInterval = 10 * time.Second, 250 * time.Millisecond

var (
	errNoReset = errors.New("it has no route for that (vLLM needs VLLM_SERVER_DEV_MODE=1, " +
		"and a gateway may not pass the call on)")
	errCacheInUse = errors.New("requests still use it")
)

// readyServers does what must precede the load, once the plan is known.
func (j *job) readyServers(ctx context.Context) error {
	if err := j.checkContext(); err != nil {
		return err
	}
	if !j.ResetCache || j.Shard.Index > 0 { // a later shard would undo the others' warm-up
		return nil
	}
	for _, server := range j.servers {
		if err := server.resetCache(ctx); err != nil {
			return fmt.Errorf("cannot empty the prefix cache of %s: %w; without Config.ResetCache, a new salt misses the cache",
				server.name, err)
		}
	}
	return nil
}

// checkContext comes before the load because some servers shorten such replies in silence.
func (j *job) checkContext() error {
	needed, stated := j.plan.ContextNeeded, j.serverStats.ContextLength
	if stated <= 0 || needed <= stated {
		return nil
	}
	problem := fmt.Sprintf("a prompt and its reply take up to %d tokens, but the server's context holds %d", needed, stated)
	if !j.AnyLength {
		return errors.New(problem + ": shorten them, or send them anyway with Config.AnyLength")
	}
	warning := Warning{"exceeds_context", problem + ", so it may refuse or shorten them"}
	j.plan.Warnings = append([]Warning{warning}, j.plan.Warnings...)
	return nil
}

func (s *Server) resetCache(ctx context.Context) error {
	for deadline := time.Now().Add(resetPatience); ; {
		err := s.reset(ctx, "/reset_prefix_cache", "") // vLLM
		if errors.Is(err, errNoReset) {
			err = s.reset(ctx, "/flush_cache", "") // SGLang
		}
		if errors.Is(err, errNoReset) {
			err = s.eraseSlots(ctx)
		}
		if !errors.Is(err, errCacheInUse) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(resetInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// eraseSlots is llama.cpp's way, where each slot keeps its last prompt.
func (s *Server) eraseSlots(ctx context.Context) error {
	_, props, err := s.Call(ctx, http.MethodGet, "/props", nil)
	slots := gjson.GetBytes(props, "total_slots").Int()
	if err == nil && slots <= 0 {
		return errNoReset
	}
	for slot := int64(0); err == nil && slot < slots; slot++ {
		err = s.reset(ctx, fmt.Sprint("/slots/", slot), "action=erase")
	}
	return err
}

// reset makes one call, and returns nil only if the reply says that it worked.
func (s *Server) reset(ctx context.Context, path, query string) error {
	address := strings.TrimSuffix(s.address(path)+"?"+strings.Trim(strings.TrimPrefix(s.query, "?")+"&"+query, "&"), "?")
	reply, err := s.send(ctx, http.MethodPost, address, s.header, nil, maxReplyBody)
	if err != nil {
		return err
	}
	body, ok := bytes.TrimSpace(reply.body), reply.status == http.StatusOK || reply.status == http.StatusNoContent
	switch {
	case reply.status == http.StatusNotFound, reply.status == http.StatusMethodNotAllowed,
		ok && (bytes.HasPrefix(body, []byte("<")) || bytes.HasPrefix(body, []byte("data:"))): // it answers any path
		return errNoReset
	case ok && gjson.GetBytes(body, "success").Type == gjson.False,
		reply.status == http.StatusBadRequest && path == "/flush_cache":
		return fmt.Errorf("%w, as %s answered", errCacheInUse, path)
	case !ok:
		return fmt.Errorf("%s answered %s", path, protocol.Explain(reply.status, body, s.secrets))
	}
	return nil
}
