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

// A searcher measures the points of one search.
type searcher struct {
	*runner
	lowest, highest int
	defaultWarmup   bool
}

func (s searcher) pointAt(concurrency int) Point {
	shape := s.shapes()[0]
	p := s.point(shape, concurrency)
	p.Env = s.serverEnv(shape, s.highest) // one server takes every point
	if p.Config.Requests > 0 {
		p.Config.Requests = max(p.Config.Requests, concurrency) // with fewer, any concurrency could pass
	}
	if s.defaultWarmup {
		p.Config.Warmup = warmupRounds * concurrency
	}
	return p
}

// beganCold reports whether the folder has points in the search's range that had no warm-up,
// as in the first release, and none that had one.
func (s searcher) beganCold() bool {
	prefix := s.pointAt(s.lowest).Curve + "_conc"
	files, _ := os.ReadDir(s.Dir) // reading a point reports what is wrong with the folder
	cold := false
	for _, file := range files {
		conc, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(file.Name(), prefix), ".json"))
		if err != nil || conc < s.lowest || conc > s.highest {
			continue
		}
		res, err := s.folder.read(s.pointAt(conc))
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
func (s searcher) savedTrial(ctx context.Context, p Point) (Outcome, bool, error) {
	res, err := s.folder.read(p)
	cold := err == nil && s.defaultWarmup && res.Settings.Warmup == 0
	if cold {
		p.Config.Warmup = 0 // it will be measured again, unless another setting conflicts
	}
	saved, err := s.resume(ctx, []Point{p})
	outcome, found := saved[p.Name]
	return outcome, found && !cold && !mayHaveBeenDown(outcome.Result), err
}

// try returns an error if the point says nothing of the server's limit. A point at which the
// server was down is measured again, and a second outage under the same load is put down to that load.
func (s searcher) try(ctx context.Context, p Point, number int) (Outcome, error) {
	outcome, found, err := s.savedTrial(ctx, p)
	if found || err != nil {
		return outcome, err
	}
	const mostOutages, mostAttempts = 2, 3
	outages := 0
	for attempt := 1; ; attempt++ {
		s.Log(fmt.Sprintf("[%d] %s", number, p.title()))
		outcome = s.attempt(ctx, p, s.watchForOutage)
		down := errors.Is(outcome.Err, ErrDown)
		neverReached := number == 1 && attempt == 1 // the URL may be wrong, so waiting would not help
		switch {
		case ctx.Err() != nil:
			return outcome, loadgen.ErrInterrupted
		case isFatal(outcome.Err):
			return outcome, outcome.Err
		case outcome.Result == nil && (!down || neverReached):
			return outcome, fmt.Errorf("concurrency %d could not start: %s", p.Config.Concurrency, outcome.cause())
		case !down:
			return outcome, nil
		case outcome.Result != nil:
			outages++
		}
		err := s.awaitReturn(ctx, p)
		if err != nil || outages == mostOutages {
			return outcome, err
		}
		if attempt == mostAttempts {
			return outcome, fmt.Errorf("%w in %d attempts at concurrency %d", ErrDown, attempt, p.Config.Concurrency)
		}
		s.Log("  that says nothing of the limit, so the point is measured again")
		if p.Config.Salt != "" {
			p.Config.Salt += "-again" // the server's prefix cache may have survived
		}
	}
}
