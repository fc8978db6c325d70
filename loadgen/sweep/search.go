package sweep

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// An Answer is what a search found. Its JSON is search.json.
type Answer struct {
	Format    int     `json:"format"`
	Objective string  `json:"objective"`
	Range     [2]int  `json:"range"`
	Tolerance float64 `json:"tolerance"`
	// Complete is false if the search stopped early, so that Best is only a lower bound.
	Complete      bool    `json:"complete"`
	Best          *int    `json:"best_concurrency"`           // nil if no point met the objective
	LowestFailing *int    `json:"lowest_failing_concurrency"` // nil if every point did
	Simulated     bool    `json:"simulated"`
	Trials        []Trial `json:"points"` // in the order tried
	// ColdStart says that the points' figures include the opening burst of requests.
	ColdStart bool `json:"cold_start,omitzero"`
}

// A Trial is one point of a search.
type Trial struct {
	Outcome     `json:"-"`
	Concurrency int    `json:"concurrency"`
	Met         bool   `json:"meets"`
	File        string `json:"file"`
}

// Search looks for the highest concurrency that meets cfg.Objective with no failed request. It
// assumes that whatever fails at one concurrency also fails above it. Points are saved and reused
// as by [Run], and search.json is rewritten after each.
//
// It is no error if nothing meets the objective: Best is then nil. The answer is never nil, and
// with an error it holds what was found until then.
func Search(ctx context.Context, cfg Config) (*Answer, error) {
	answer := &Answer{Format: 1, Objective: cfg.Objective, Tolerance: cfg.Tolerance, Trials: []Trial{}}
	if err := cfg.validateSearch(); err != nil {
		return answer, err
	}
	r, err := newRunner(cfg)
	if err != nil {
		return answer, err
	}
	defer r.close()
	s := searcher{r, slices.Min(cfg.Concurrency), slices.Max(cfg.Concurrency), cfg.Base.Warmup == 0 && !cfg.NoWarmup}
	answer.Range = [2]int{s.lowest, s.highest}
	cold := s.defaultWarmup && !cfg.Overwrite && s.beganCold()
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

func (c Config) validateSearch() error {
	switch {
	case c.Objective == "":
		return errors.New("give Config.Objective: what a point must meet, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
	case !(c.Tolerance >= 0 && c.Tolerance <= 1):
		return errors.New("Config.Tolerance must be a share from 0 to 1, such as 0.02")
	case len(c.Points) > 0 || len(c.Shapes) > 1 || c.Repeat > 1:
		return errors.New("a search takes no Config.Points, no Config.Repeat and one of Config.Shapes at most")
	}
	_, err := new(loadgen.Result).Meets(c.Objective)
	return err
}

// bisect adds points to the answer until the limit is known.
func (s searcher) bisect(ctx context.Context, answer *Answer) error {
	path := filepath.Join(s.Dir, "search.json")
	known := bracket{lowest: s.lowest, highest: s.highest, tolerance: s.Tolerance}
	for conc, more := known.next(); more; {
		outcome, err := s.try(ctx, s.pointAt(conc), len(answer.Trials)+1)
		if errors.Is(err, ErrDown) {
			return errors.Join(err, writeJSON(path, answer))
		}
		if err != nil {
			return err
		}
		met, err := outcome.Result.Meets(s.Objective)
		if err != nil {
			return err
		}
		met = met && outcome.Result.Failed == 0
		known.record(conc, met)
		answer.add(Trial{outcome, conc, met, outcome.Name + ".json"})
		conc, more = known.next()
		answer.Complete = !more
		if err := writeJSON(path, answer); err != nil {
			return err
		}
	}
	return nil
}

// logDoubts warns if something other than the load may have set the limit.
func (s searcher) logDoubts(answer *Answer) {
	t, found := answer.limiting()
	if !found {
		return
	}
	if errors.Is(t.Err, ErrDown) {
		s.Log(fmt.Sprintf("warning: the server went down twice at concurrency %d, which counts as a miss; "+
			"if the load was not the cause, run the same search again", t.Concurrency))
	}
	if t.Result.Warned("client_bound") || t.Result.Errors[loadgen.KindClientLimit].Count > 0 {
		s.Log(fmt.Sprintf("warning: the client was a limit at concurrency %d, so the server's may be higher", t.Concurrency))
	}
}

// limiting returns the lowest point that did not meet the objective, if there is one.
func (a *Answer) limiting() (Trial, bool) {
	for _, t := range slices.Backward(a.Trials) {
		if !t.Met {
			return t, true
		}
	}
	return Trial{}, false
}

func (a *Answer) add(t Trial) {
	a.Trials = append(a.Trials, t)
	a.Simulated = a.Simulated || t.Result.Warned("simulated")
	a.ColdStart = a.ColdStart || t.Config.Warmup == 0 || t.Config.DrainWarmup
	if t.Met {
		a.Best = &t.Concurrency
	} else {
		a.LowestFailing = &t.Concurrency
	}
}

// A bracket closes in on a limit by halving the range's logarithm, since the tolerance is a
// ratio. The range's ends are tried only if the search arrives there: the top may overload
// the server for a long time, and the bottom has too few requests for a percentile.
type bracket struct {
	lowest, highest int
	tolerance       float64
	meets, fails    int // the highest and the lowest seen; 0 until there is one
}

func (b *bracket) record(conc int, met bool) {
	if met {
		b.meets = conc
	} else {
		b.fails = conc
	}
}

// next returns the concurrency to try, or false if the limit is known.
func (b *bracket) next() (int, bool) {
	low, high := max(b.meets, b.lowest), b.highest
	if b.fails > 0 {
		high = b.fails
	}
	switch {
	case high-low > 1 && float64(high) > float64(low)*(1+b.tolerance):
		middle := int(math.Round(math.Sqrt(float64(low) * float64(high))))
		return min(max(middle, low+1), high-1), true
	case b.meets == 0 && b.fails != low:
		return low, true
	case b.fails == 0 && b.meets != high:
		return high, true
	}
	return 0, false
}
