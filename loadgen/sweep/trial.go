package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// warmupRounds is the default warm-up, in requests for each stream. The first round is the
// opening burst, and the second still arrives in the burst's rhythm.
const warmupRounds = 2

func (s Search) point(concurrency int) Point {
	p := plain(s.Point, s.Shape, concurrency)
	p.watched = true
	if p.Config.Requests > 0 {
		p.Config.Requests = max(p.Config.Requests, concurrency) // with fewer, any concurrency could pass
	}
	if s.DefaultWarmup {
		p.Config.Warmup = warmupRounds * concurrency
	}
	return p
}

// beganCold reports whether the folder has points in the search's range that had no warm-up,
// as in the first release, and none that had one.
func (s *Sweep) beganCold(search Search) bool {
	prefix := search.point(search.Range.First).Curve + "_conc"
	files, _ := os.ReadDir(s.opts.Dir) // reading a point reports what is wrong with the folder
	cold := false
	for _, file := range files {
		conc, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(file.Name(), prefix), ".json"))
		if err != nil || conc < search.Range.First || conc > search.Range.Last {
			continue
		}
		res, err := s.folder.read(search.point(conc))
		if err != nil {
			continue
		}
		if res.Settings.Warmup > 0 {
			return false
		}
		cold = cold || res.Valid()
	}
	return cold
}

// savedTrial returns a point's saved outcome, if the folder has one that is evidence.
func (s *Sweep) savedTrial(ctx context.Context, search Search, p Point) (Outcome, bool, error) {
	res, err := s.folder.read(p)
	cold := err == nil && search.DefaultWarmup && res.Settings.Warmup == 0
	if cold {
		p.Config.Warmup = 0 // it will be measured again, unless another setting conflicts
	}
	saved, err := s.resume(ctx, []Point{p})
	outcome, found := saved[p.Name]
	return outcome, found && !cold && !mayHaveBeenDown(outcome.Result), err
}

// try returns an error if the point says nothing of the server's limit. A point at which the
// server was down is measured again, and a second fall under the same load is put down to that load.
func (s *Sweep) try(ctx context.Context, search Search, p Point, number int) (Outcome, error) {
	outcome, found, err := s.savedTrial(ctx, search, p)
	if found || err != nil {
		return outcome, err
	}
	const mostFalls, mostAttempts = 2, 3
	batch := Batch{Env: plainEnv(p.Config.Model, search.Shape, search.Range.Last)} // one server takes every point
	falls := 0
	for attempt := 1; ; attempt++ {
		s.opts.Note(fmt.Sprintf("[%d] %s", number, p.title()))
		outcome = s.attempt(ctx, p, batch, new(error))
		down := errors.Is(outcome.Err, ErrDown)
		neverReached := number == 1 && attempt == 1 // the URL may be wrong, so waiting would not help
		switch {
		case ctx.Err() != nil:
			return outcome, loadgen.ErrInterrupted
		case isFatal(outcome.Err):
			return outcome, outcome.Err
		case outcome.Result == nil && (!down || neverReached):
			return outcome, fmt.Errorf("concurrency %d could not start: %s", p.Config.Concurrency, outcome.Cause())
		case !down:
			return outcome, nil
		case outcome.Result != nil:
			falls++
		}
		if err := s.awaitReturn(ctx, p); err != nil {
			return outcome, err
		}
		if falls == mostFalls {
			return outcome, nil
		}
		if attempt == mostAttempts {
			return outcome, fmt.Errorf("%w in %d attempts at concurrency %d", ErrDown, attempt, p.Config.Concurrency)
		}
		s.opts.Note("  that says nothing of the limit, so the point is measured again")
		if p.Config.Salt != "" {
			p.Config.Salt += "-again" // the server's prefix cache may have survived
		}
	}
}
