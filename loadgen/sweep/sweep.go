package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// An Outcome is what became of a point.
type Outcome struct {
	Point
	Result *loadgen.Result // nil if it could not start
	Err    error           // nil if Result is valid and saved
}

// ErrNotRun is the outcome of a point that the sweep gave up before.
var ErrNotRun = errors.New("not run")

// Run measures each point that the folder has no valid result for, and returns the outcomes of
// all in order. A point or a server that fails does not stop the others. Rates are
// measured from the lowest up, until one overloads the server.
//
// A nil error means that every point is valid and saved. If only some have a result, the error
// matches [loadgen.ErrInvalid]. If saved points have other settings, nothing is sent.
func Run(ctx context.Context, cfg Config) ([]Outcome, error) {
	if cfg.SLO != "" {
		return nil, errors.New("Config.SLO is for Search: to judge each point of a sweep, give Config.Base an SLO")
	}
	if cfg.Peak != 0 || cfg.MaxDuration != 0 {
		return nil, errors.New("Config.Peak and Config.MaxDuration are for Search")
	}
	r, err := newRunner(cfg)
	if err != nil {
		return nil, err
	}
	defer r.close()
	outcomes, err := r.run(ctx, cfg.batches())
	if !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Result != nil }) {
		if err == nil {
			err = errors.New("no point could be measured: " + outcomes[0].cause())
		}
		return outcomes, err
	}
	failed := slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool {
		return o.Err == nil || errors.Is(o.Err, errOverloaded)
	})
	if len(failed) == 0 {
		return outcomes, nil
	}
	return outcomes, errors.Join(err, invalidError{len(failed), len(outcomes)})
}

type invalidError struct{ invalid, points int }

func (e invalidError) Error() string {
	return fmt.Sprintf("%d of %s did not end valid", e.invalid, display.Plural(e.points, "point"))
}

func (invalidError) Unwrap() error { return loadgen.ErrInvalid }

// A runner holds the folder and the server for one call of Run or Search.
type runner struct {
	Config
	folder *folder
	server *server // nil unless the sweep starts it
	// seen is what the server said of itself last, and reused are the results that it must match.
	seen   serverInfo
	reused []Outcome

	backlog bool // the last run gave up requests, which the server may still be working on

	digests   digests
	explained map[string]bool // the codes of the warnings that have been logged, and the datasets' digests that were checked
}

func newRunner(cfg Config) (*runner, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	folder, err := openFolder(cfg.Dir)
	if err != nil {
		return nil, err
	}
	r := &runner{Config: cfg.withDefaults(), folder: folder, explained: map[string]bool{}}
	r.digests = digests{map[*tokenizer.Tokenizer]map[string]any{}, map[string]string{}}
	if cfg.Serve != "" {
		r.server = &server{opts: r.Config}
	}
	return r, nil
}

func (r *runner) close() {
	if r.server != nil {
		r.server.close()
	}
	r.folder.close()
}

// run returns an error if the sweep stopped early.
func (r *runner) run(ctx context.Context, batches [][]Point) ([]Outcome, error) {
	points := slices.Concat(batches...)
	saved, err := r.resume(ctx, points)
	if err != nil {
		return nil, err
	}
	if len(saved) > 0 {
		r.Log(fmt.Sprintf("%s already has %d of the %d points.", r.Dir, len(saved), len(points)))
	}

	var outcomes []Outcome
	for _, batch := range batches {
		for _, p := range batch {
			outcome, done := saved[p.Name]
			switch {
			case done:
				err = errors.Join(err, r.judgeAgain(outcome))
			case err != nil:
				outcome = Outcome{Point: p, Err: ErrNotRun}
			case p.aboveOverload(outcomes):
				outcome = Outcome{Point: p, Err: errOverloaded}
			default:
				r.Log(fmt.Sprintf("[%d/%d] %s", len(outcomes)+1, len(points), p.title()))
				outcome = r.attempt(ctx, p, r.whileServerLives)
				err = r.reasonToStop(ctx, outcome, outcomes)
			}
			outcomes = append(outcomes, outcome)
		}
		if r.server != nil {
			r.server.stop()
		}
	}
	return outcomes, err
}

// judgeAgain gives a saved point the verdicts of this sweep's SLO and their doubts, if it had another.
func (r *runner) judgeAgain(o Outcome) error {
	res, clauses := o.Result, saved.Clauses(o.Result, o.Config.SLO)
	if o.Config.SLO == "" || slices.EqualFunc(clauses, res.SLO, sameText) {
		return nil
	}
	res.SLO = clauses
	res.Warnings = slices.DeleteFunc(slices.Clone(res.Warnings), func(w loadgen.Warning) bool { return w.Code == "few_samples" })
	if doubts := doubtsOf(clauses); doubts != "" {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "few_samples", Message: display.WeakEvidence(doubts)})
	}
	return res.Save(r.folder.resultPath(o.Point))
}

func sameText(a, b loadgen.Clause) bool { return a.Text == b.Text }

// A fatalError would meet every later point too.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func isFatal(err error) bool { return errors.As(err, new(fatalError)) }

// cause returns the first line of the outcome's error, without the server's log.
func (o Outcome) cause() string {
	cause, _, _ := strings.Cut(o.Err.Error(), "\n")
	return cause
}

func (r *runner) reasonToStop(ctx context.Context, last Outcome, before []Outcome) error {
	if ctx.Err() != nil {
		return loadgen.ErrInterrupted
	}
	if isFatal(last.Err) {
		return last.Err
	}
	// A server that is not ours to restart, and refuses two points alike, will refuse the rest.
	if r.server == nil && last.Result == nil && len(before) > 0 {
		previous := before[len(before)-1]
		if previous.Result == nil && previous.Err.Error() == last.Err.Error() {
			return last.Err
		}
	}
	return nil
}
