package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// Search looks for the highest concurrency or rate that meets cfg.SLO, and each class's own,
// with no failed request. A rate must also leave no growing backlog, and its run ends once it has
// clearly failed. Search assumes that whatever fails at one load also fails above it, except a floor
// on throughput or a cap on cost that no lower load has met. Points are saved and reused as by [Run],
// and search.json is rewritten after each.
//
// It is no error if nothing meets the SLO: Best and BestRate are then nil. The answer is never nil, and
// with an error it holds what was found until then.
func Search(ctx context.Context, cfg Config) (*Answer, error) {
	answer := &Answer{Format: 1, SLO: cfg.SLO, Tolerance: cfg.Tolerance, Trials: []Trial{}}
	if err := cfg.validateSearch(); err != nil {
		return answer, err
	}
	r, err := newRunner(cfg)
	if err != nil {
		return answer, err
	}
	defer r.close()
	s := searcher{r, slices.Min(cfg.loads()), slices.Max(cfg.loads()), cfg.Base.Warmup == 0 && !cfg.NoWarmup}
	answer.Peak, answer.Range = cfg.Peak, [2]float64{s.lowest, s.highest}
	cold := s.defaultWarmup && !cfg.byRate() && !cfg.Overwrite && s.beganCold()
	if cold {
		s.defaultWarmup = false
	}
	err = s.bisect(ctx, answer)
	if cold && len(answer.Trials) > 0 && !cfg.Base.DrainWarmup {
		s.Log("warning: the folder's points had no warm-up, so the search went on without one. " +
			"The opening burst counts, and the limit may be far higher: Config.Overwrite searches in the steady state")
	}
	s.logDoubts(answer)
	return answer, err
}

var streamedFigure = regexp.MustCompile(`_(ttft|tpot|itl)`)

func (c Config) validateSearch() error {
	mix, _ := c.Base.Workload.(traffic.Mix)
	whole := c.byRate() && c.Base.NoStream || mix == nil && protocol.Batched(string(c.Base.API))
	switch {
	case whole && streamedFigure.MatchString(c.SLO):
		return errors.New("replies that come whole have no TTFT, TPOT or ITL for Config.SLO to judge: limit E2EL, as in 'p99_e2el<=500ms'")
	case c.SLO == "" && !slices.ContainsFunc(mix, func(class traffic.Class) bool { return class.SLO != "" }):
		return errors.New("give Config.SLO: what a point must meet, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
	case !(c.Tolerance >= 0 && c.Tolerance <= 1):
		return errors.New("Config.Tolerance must be a share from 0 to 1, such as 0.02")
	case !(c.Peak >= 0 && c.Peak <= mostLoad):
		return fmt.Errorf("Config.Peak must be from 0 to %g", mostLoad)
	case c.MaxDuration < 0 || c.MaxDuration > 0 && !c.openEnded():
		return errors.New("Config.MaxDuration is a time above 0, for Config.Rates with no Config.Requests or Config.Duration")
	case len(c.Points) > 0 || len(c.Shapes) > 1 || c.Repeat > 1:
		return errors.New("a search takes no Config.Points, no Config.Repeat and one of Config.Shapes at most")
	case c.SLO == "":
		return nil
	}
	_, err := new(loadgen.Result).Meets(c.SLO)
	return err
}

// bisect adds points to the answer until the limit is known.
func (s searcher) bisect(ctx context.Context, answer *Answer) error {
	path, try := filepath.Join(s.Dir, "search.json"), s.tryConcurrency
	if s.byRate() {
		try = s.tryRate
		if err := s.addSavedRates(ctx, answer); err != nil {
			return err
		}
	}
	for {
		p, more := s.next(answer)
		answer.Complete = !more
		if len(answer.Trials) > 0 {
			if err := writeJSON(path, answer); err != nil || !more {
				return err
			}
		}
		outcome, v, err := try(ctx, p, len(answer.Trials)+1)
		if errors.Is(err, ErrDown) {
			return errors.Join(err, writeJSON(path, answer))
		}
		if err == nil {
			err = s.record(answer, outcome, v)
		}
		if err != nil {
			return err
		}
	}
}

// next returns the point to try, or false if the limit is known.
func (s searcher) next(answer *Answer) (Point, bool) {
	best, _ := answer.nearest(true)
	failing, _ := answer.nearest(false)
	light, _ := answer.byLoad()
	known := bracket{s.lowest, s.highest, s.Tolerance, math.Round, max(best.load(), light.load()), failing.load(), 0}
	if s.byRate() {
		known.round, known.reach = display.ThreeDigits, 2 // each step to a low rate takes minutes
	}
	load, more := known.next()
	if !s.openEnded() {
		return s.pointAt(load), more
	}
	if !more { // a pass that was good enough for a wide bracket must be confirmed as the answer
		load = best.load()
	}
	requests := s.leastRequests(load, known)
	return s.withLength(s.pointAt(load), requests), more || best.Met && best.Config.Requests < requests
}

// record adds a trial, and notes in its result what the peak would need at its load, for readers of the folder.
func (s searcher) record(answer *Answer, o Outcome, v verdict) error {
	if cause := noEvidence(o, v); cause != "" {
		return fmt.Errorf("%s says nothing of the limit: %s", o.loadName(), display.Printable(cause))
	}
	answer.add(o, v)
	if s.Peak == 0 && !gjson.GetBytes(o.Result.Findings, "capacity").Exists() {
		return nil
	}
	capacity := map[string]float64{"peak": s.Peak}
	if replicas := float64(o.replicas(s.Peak)); v.met {
		capacity["replicas"], capacity["gpus_needed"] = replicas, replicas*float64(o.Config.GPUs)
	}
	maps.DeleteFunc(capacity, func(_ string, count float64) bool { return count == 0 })
	return s.folder.amend(o, "capacity", capacity)
}

// logDoubts warns if something other than the load may have set the limit.
func (s searcher) logDoubts(answer *Answer) {
	t, found := answer.nearest(false)
	if !found {
		return
	}
	if errors.Is(t.Err, ErrDown) {
		s.Log(fmt.Sprintf("warning: the server went down twice at %s, which counts as a miss; "+
			"if the load was not the cause, run the same search again", t.loadName()))
	}
	if t.Result.Warned("client_bound") || t.Result.Errors[loadgen.KindClientLimit].Count > 0 {
		s.Log(fmt.Sprintf("warning: the client was a limit at %s, so the server's may be higher", t.loadName()))
	}
}
