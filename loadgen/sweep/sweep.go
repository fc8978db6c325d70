// Package sweep measures many points into one folder. It saves each as it ends, resumes
// where an earlier sweep stopped, starts and stops servers, and searches for a limit.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// unsalted is the salt of a config's first point on a server that the sweep has started.
// Nothing is in that server's cache, so InferenceX's prompts can be sent byte for byte.
const unsalted = "none"

// A Point is one run.
type Point struct {
	Name   string // of its file, without ".json"
	Curve  string // what it shares with the points that differ only in concurrency
	Repeat int    // 0 or 1 for the first
	Config loadgen.Config
	// Work holds what was asked of the workload. With Config it decides whether a saved
	// result will do, so it must be known without a server.
	Work map[string]any

	// Job, if set, gives the point a per-GPU row.
	Job *inferencex.Job
	// Setup, if set, completes the Config just before the run, when its URL is final.
	// It returns a RowFunc if the row needs more than the result, as an agentic one does.
	Setup func(*loadgen.Config) RowFunc

	watched bool // an outage of the server makes the point invalid
}

// A RowFunc makes a per-GPU row from a result and from what was collected during its run.
type RowFunc func(*loadgen.Result) map[string]any

// A Batch is the points that share one start of the server.
type Batch struct {
	Env    []string // NAME=value, for the server
	Points []Point
}

// An Outcome is what became of a point.
type Outcome struct {
	Point
	Result *loadgen.Result // nil if it could not start
	Err    error           // nil if Result is valid and saved
}

// Options say where a sweep saves its points, and how it gets a server for them.
type Options struct {
	Dir string
	// Overwrite measures again the points that were saved with other settings.
	Overwrite bool
	// Serve is a shell command that starts the server. Empty means that it is running.
	Serve string
	// ReadyTimeout is how long a started server has to become healthy, and how long a
	// search waits for any other that is down.
	ReadyTimeout time.Duration
	// AnyPort lets a started server have another port than the URL's, if that one is taken.
	AnyPort bool

	// Measure runs one point. Nil means loadgen.Run.
	Measure func(context.Context, loadgen.Config) (*loadgen.Result, error)
	// Note, if set, is told what the sweep is doing.
	Note func(text string)
	// OnOutcome, if set, is called as each point ends, unless its error ends the sweep.
	OnOutcome func(Outcome)
}

// A Sweep holds a folder until it is closed.
type Sweep struct {
	opts   Options
	folder *folder
	server *server // nil unless the sweep starts it
	// seen is what the server said of itself last, and reused are the results that it must match.
	seen   identity
	reused []Outcome
}

// Open makes the folder if need be, and takes it. It fails if another sweep has it.
func Open(opts Options) (*Sweep, error) {
	if opts.Measure == nil {
		opts.Measure = loadgen.Run
	}
	if opts.Note == nil {
		opts.Note = func(string) {}
	}
	if opts.OnOutcome == nil {
		opts.OnOutcome = func(Outcome) {}
	}
	folder, err := openFolder(opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sweep{opts: opts, folder: folder}
	if opts.Serve != "" {
		s.server = &server{opts: opts}
	}
	return s, nil
}

// Close stops the server, if the sweep started one, and releases the folder.
func (s *Sweep) Close() {
	if s.server != nil {
		s.server.close()
	}
	s.folder.close()
}

// Run measures each point that the folder has no valid result for, and returns the outcomes
// in order. A point or a server that fails does not stop the others. An error means that
// the sweep stopped early, or that saved results have other settings and nothing was sent.
func (s *Sweep) Run(ctx context.Context, batches []Batch) ([]Outcome, error) {
	var points []Point
	for _, batch := range batches {
		points = append(points, batch.Points...)
	}
	saved, err := s.resume(ctx, points)
	if err != nil {
		return nil, err
	}
	if len(saved) > 0 {
		s.opts.Note(fmt.Sprintf("%s already has %d of the %d points.", s.opts.Dir, len(saved), len(points)))
	}

	var outcomes []Outcome
	number := 0
	for _, batch := range batches {
		var serverErr error
		for _, p := range batch.Points {
			number++
			outcome, done := saved[p.Name]
			if !done && err == nil {
				s.opts.Note(fmt.Sprintf("[%d/%d] %s", number, len(points), p.title()))
				outcome = s.attempt(ctx, p, batch, &serverErr)
				err = s.reasonToStop(ctx, outcome, outcomes)
			} else if !done {
				outcome = Outcome{Point: p, Err: ErrNotRun}
			}
			outcomes = append(outcomes, outcome)
		}
		if s.server != nil {
			s.server.stop()
		}
	}
	return outcomes, err
}

// ErrNotRun is the outcome of a point that the sweep gave up before.
var ErrNotRun = errors.New("not run")

// A fatalError would meet every later point too.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func isFatal(err error) bool { return errors.As(err, new(fatalError)) }

// Cause returns the first line of the outcome's error, without the server's log.
func (o Outcome) Cause() string {
	cause, _, _ := strings.Cut(o.Err.Error(), "\n")
	return cause
}

func (s *Sweep) reasonToStop(ctx context.Context, last Outcome, before []Outcome) error {
	if ctx.Err() != nil {
		return loadgen.ErrInterrupted
	}
	if isFatal(last.Err) {
		return last.Err
	}
	// A server that is not ours to restart, and refuses two points alike, will refuse the rest.
	if s.server == nil && last.Result == nil && len(before) > 0 {
		if previous := before[len(before)-1]; previous.Result == nil && previous.Err.Error() == last.Err.Error() {
			return last.Err
		}
	}
	return nil
}

func (p Point) title() string {
	title := fmt.Sprintf("%s, concurrency %d", p.Curve, p.Config.Concurrency)
	if p.Repeat > 1 {
		title += fmt.Sprintf(", repeat %d", p.Repeat)
	}
	return title
}
