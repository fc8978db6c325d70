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
	lowest, highest float64
	defaultWarmup   bool
}

func (s searcher) pointAt(load float64) Point {
	shape := s.shapes()[0]
	p := s.point(shape, load)
	p.Env = s.serverEnv(shape, s.highest) // one server takes every point
	if p.byRate {
		p.Config.SLO = s.SLO
		p.Config.StopIf = func(soFar *loadgen.Result) bool { return hasFailed(soFar, s.SLO) }
		return p
	}
	concurrency := p.Config.Concurrency
	if p.Config.Requests > 0 {
		p.Config.Requests = max(p.Config.Requests, concurrency) // with fewer, any concurrency could pass
	}
	if s.defaultWarmup {
		p.Config.Warmup = warmupRounds * concurrency
	}
	return p
}

// savedLoads returns the loads in the search's range that the folder has a file for.
func (s searcher) savedLoads() (loads []float64) {
	prefix := strings.TrimSuffix(s.pointAt(1).Name, "1")
	files, _ := os.ReadDir(s.Dir) // reading a point reports what is wrong with the folder
	for _, file := range files {
		load, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimPrefix(file.Name(), prefix), ".json"), 64)
		if err == nil && load >= s.lowest && load <= s.highest {
			loads = append(loads, load)
		}
	}
	return loads
}

// beganCold reports whether the folder has points in the search's range that had no warm-up,
// as in the first release, and none that had one.
func (s searcher) beganCold() bool {
	cold := false
	for _, conc := range s.savedLoads() {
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
	cold := err == nil && !p.byRate && s.defaultWarmup && res.Settings.Warmup == 0
	if cold {
		p.Config.Warmup = 0 // it will be measured again, unless another setting conflicts
	}
	saved, err := s.resume(ctx, []Point{p})
	outcome, found := saved[p.Name]
	if found {
		err = s.judgeAgain(outcome)
	}
	return outcome, found && !cold && !mayHaveBeenDown(outcome.Result), err
}

func (s searcher) tryConcurrency(ctx context.Context, p Point, number int) (Outcome, verdict, error) {
	outcome, found, err := s.savedTrial(ctx, p)
	if !found && err == nil {
		outcome, err = s.measureTrial(ctx, p, number)
	}
	if err != nil {
		return outcome, verdict{}, err
	}
	all := sloVerdicts(outcome.Result, s.SLO, 0)
	return outcome, combine(append(all, runVerdict(outcome.Result, false))), nil
}

// measureTrial returns an error if the point says nothing of the server's limit. A point at which the
// server was down is measured again, and a second outage under the same load is put down to that load.
func (s searcher) measureTrial(ctx context.Context, p Point, number int) (Outcome, error) {
	const mostOutages, mostAttempts = 2, 3
	outages := 0
	for attempt := 1; ; attempt++ {
		s.Log(fmt.Sprintf("[%d] %s", number, p.title()))
		outcome := s.attempt(ctx, p, s.watchForOutage)
		down := errors.Is(outcome.Err, ErrDown)
		neverReached := number == 1 && attempt == 1 // the URL may be wrong, so waiting would not help
		switch {
		case ctx.Err() != nil:
			return outcome, loadgen.ErrInterrupted
		case isFatal(outcome.Err):
			return outcome, outcome.Err
		case outcome.Result == nil && (!down || neverReached):
			return outcome, fmt.Errorf("%s could not start: %s", p.loadName(), outcome.cause())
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
			return outcome, fmt.Errorf("%w in %d attempts at %s", ErrDown, attempt, p.loadName())
		}
		s.Log("  that says nothing of the limit, so the point is measured again")
		if p.Config.Salt != "" {
			p.Config.Salt += "-again" // the server's prefix cache may have survived
		}
	}
}
