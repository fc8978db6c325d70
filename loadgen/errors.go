package loadgen

import "errors"

// Run's error matches at most one of these. Any other error means that it could not start.
var (
	// ErrInvalid means that the run ended, but its figures must not be used: too many
	// requests failed, say. The result comes with it, and has the reasons.
	ErrInvalid = errors.New("the run is invalid")
	// ErrInterrupted means that the context ended first. If load had been sent by then,
	// what was measured comes with it, marked invalid.
	ErrInterrupted = errors.New("the run was interrupted")
)

// errRunOver is what a session's methods return once nothing more may be sent.
var errRunOver = errors.New("the run is over")

// An interruption is ErrInterrupted and the context's error at once, without the latter's text.
type interruption struct{ cause error }

func (interruption) Error() string     { return ErrInterrupted.Error() }
func (i interruption) Unwrap() []error { return []error{ErrInterrupted, i.cause} }
