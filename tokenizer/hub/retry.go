package hub

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	defaultRetries = 5
	maxBackoff     = 8 * time.Second

	optionalRetries = 2
	optionalWait    = 10 * time.Second
)

var (
	retriedStatuses = []int{408, 429, 500, 502, 503, 504}
	rateLimitReset  = regexp.MustCompile(`;\s*t\s*=\s*(\d+)`)
)

// A transient is a failure that may be gone at the next try.
type transient struct {
	error
	answered bool          // the hub is there, but is busy
	wait     time.Duration // that it asked for
}

func (t transient) Unwrap() error { return t.error }

// busy marks err as transient if the reply's status is one that huggingface_hub retries.
func busy(reply *http.Response, err error) error {
	if !slices.Contains(retriedStatuses, reply.StatusCode) {
		return err
	}
	asked := reply.Header.Get("Retry-After")
	if reset := rateLimitReset.FindStringSubmatch(reply.Header.Get("Ratelimit")); reset != nil && reply.StatusCode == http.StatusTooManyRequests {
		asked = reset[1]
	}
	failure := transient{error: err, answered: true}
	if seconds, err := strconv.ParseUint(asked, 10, 31); err == nil {
		failure.wait = time.Duration(seconds+1) * time.Second
	}
	return failure
}

// retry calls try until it has no transient failure, or the client has no retries left.
func (c Client) retry(ctx context.Context, try func() error) error {
	for retries, backoff := 0, time.Second; ; retries, backoff = retries+1, min(2*backoff, maxBackoff) {
		err := try()
		failure, ok := errors.AsType[transient](err)
		worthIt := !c.Optional || failure.answered && retries < optionalRetries && failure.wait <= optionalWait
		if !ok || retries >= c.Retries || !worthIt {
			return err
		}
		if failure.wait == 0 {
			failure.wait = backoff
		}
		if c.OnRetry != nil {
			c.OnRetry(err, failure.wait)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(failure.wait):
		}
	}
}
