package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	// A sweep's point that was given no length has this one, or as many requests if that is more.
	sweepDuration, sweepRequests = time.Minute, 100

	// A search's point that was given none starts with the first, and grows until its verdict is clear.
	firstRequests, mostRequests = 400, 25600
	lengthGrowth                = 4
	warmupDivisor               = 10
	// By chance, n requests can make a server seem faster or slower by about this share over √n.
	rateNoise = 4.0
	// cappedMargin is how many standard errors a figure must be inside its limit when a point has
	// reached its cap unclear. It makes an error more likely to cost a GPU than the SLO.
	cappedMargin = 1.4
)

// errOverloaded is the outcome of a rate that was not tried, because a lower one overloaded the
// server. It does not make [Run] fail.
var errOverloaded = fmt.Errorf("%w: a lower rate overloaded the server", ErrNotRun)

func (c Config) byRate() bool    { return len(c.Rates) > 0 }
func (c Config) openEnded() bool { return c.byRate() && c.Base.Requests == 0 && c.Base.Duration == 0 }

// aboveOverload reports whether a lower rate of the point's curve was too much for the server.
func (p Point) aboveOverload(before []Outcome) bool {
	return p.byRate && slices.ContainsFunc(before, func(o Outcome) bool {
		return o.Curve == p.Curve && o.load() < p.load() && o.Result != nil && o.Result.Warned("overloaded")
	})
}

// drain waits for a server that may still be working on requests that the last run gave up.
// Any server shows that in the same way: lone requests get quicker until it has finished.
func (r *runner) drain(ctx context.Context, cfg loadgen.Config) {
	r.Log("  waiting for the server to drain")
	cfg.Rate, cfg.Concurrency, cfg.Requests, cfg.Duration, cfg.Warmup = 0, 1, 1, 0, 0
	cfg.Salt, cfg.OnStart, cfg.OnRecord, cfg.PowerURLs, cfg.PowerLog = "", nil, nil, nil, ""
	cfg.StopIf = func(soFar *loadgen.Result) bool { return soFar.Completed > 0 } // one turn of a conversation will do
	for last := time.Duration(0); ; {
		res, _ := r.Measure(ctx, cfg) // the point itself will report a server that fails
		if res == nil || res.Completed == 0 || last > 0 && res.E2EL.Max() > last*4/5 {
			return
		}
		last = max(res.E2EL.Max(), 1)
	}
}

// longest returns the cap on the sessions of a run at that rate.
func (s searcher) longest(rate float64) int {
	return int(min(max(rate*s.MaxDuration.Seconds(), 1), mostRequests))
}

// fitted raises a length to the cap if it is near, since another run of about its length would add little.
func (s searcher) fitted(requests, rate float64) int {
	if longest := s.longest(rate); 3*requests > 2*float64(longest) {
		return longest
	}
	return int(requests)
}

// leastRequests returns the length that can tell a bracket's ends apart. A shorter run may look
// clear and be wrong, since it has yet to meet the rare bursts that set a high percentile.
func (s searcher) leastRequests(rate float64, known bracket) int {
	requests := float64(firstRequests)
	if known.fails > 0 && known.meets > 0 {
		requests = max(requests, math.Pow(2*rateNoise/math.Log(known.fails/known.meets), 2))
	} else if rate == known.highest {
		requests *= lengthGrowth
	}
	return s.fitted(requests, rate)
}

// tryRate measures a rate, at growing lengths if it was given none. Each length is a run of its own,
// whose arrivals add up to exactly the rate, as the first part of a longer run's would not.
func (s searcher) tryRate(ctx context.Context, p Point, number int) (Outcome, verdict, error) {
	for {
		outcome, err := s.measureTrial(ctx, p, number)
		v, final := s.judge(outcome)
		if err == nil && final && !v.met && v.unasked == "" {
			s.Log(display.Printable("  it misses, for " + v.limit))
		}
		if err != nil || final {
			return outcome, v, err
		}
		p = s.withLength(p, s.fitted(float64(p.Config.Requests*lengthGrowth), p.load()))
		s.Log("  too close to call, so it is measured for longer")
	}
}

// addSavedRates starts from every verdict in the folder. Retracing the bisection would not do,
// since a longer run may have overturned one of its steps.
func (s searcher) addSavedRates(ctx context.Context, answer *Answer) error {
	for _, rate := range s.savedLoads() {
		p := s.pointAt(rate)
		if res, err := s.folder.read(p); err == nil && s.openEnded() {
			p = s.withLength(p, cmp.Or(int(gjson.GetBytes(res.Findings, "sweep.asked.requests").Int()), firstRequests))
		}
		outcome, found, err := s.savedTrial(ctx, p)
		if v, final := s.judge(outcome); err == nil && found && final {
			err = s.record(answer, outcome, v)
		}
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(answer.Trials, func(a, b Trial) int { return a.Result.Start.Compare(b.Result.Start) })
	return nil
}

func (s searcher) withLength(p Point, requests int) Point {
	p.Config.Requests = requests
	if s.defaultWarmup {
		p.Config.Warmup = requests / warmupDivisor
	}
	if p.Config.Salt != "" {
		p.Config.Salt += fmt.Sprint("-", requests) // or a longer run would hit the shorter one's prefixes
	}
	return p
}

// cutShort reports whether a saved run was ended early for another SLO than the point's.
func cutShort(p Point, res *loadgen.Result) bool {
	return res.Warned("ended_early") && (p.Config.StopIf == nil || !slices.EqualFunc(saved.Clauses(res, p.Config.SLO), res.SLO, sameText))
}

// judge returns the verdict on a rate, and whether it stands without a longer run.
func (s searcher) judge(o Outcome) (v verdict, final bool) {
	if o.Result == nil {
		return verdict{}, false
	}
	margin := 0.0
	if s.openEnded() {
		margin = cappedMargin
	}
	v = combine(rateVerdicts(o.Result, s.SLO, margin))
	if o.Result.Warned("ended_early") || errors.Is(o.Err, ErrDown) {
		if v.met || v.limit == limitLength || v.limit == limitSwing || v.strain < 0 {
			v.limit = limitBacklog // cutting a run off can hide it
		}
		v = verdict{clear: true, limit: v.limit}
	}
	return v, v.clear || !s.openEnded() || o.Config.Requests >= s.longest(o.load())
}
