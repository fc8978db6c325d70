package sweep

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Search looks for the highest concurrency that meets an objective. It assumes that
// whatever fails at one concurrency also fails above it.
type Search struct {
	Objective string // as for loadgen.Result.Meets
	Range     inferencex.Span
	// Tolerance is how far above the answer the true limit may be, as a share of it.
	Tolerance float64
	Shape     inferencex.Shape
	Point     Maker
	// DefaultWarmup gives each point a warm-up that suits its concurrency, in place of its own,
	// so that it is judged in its steady state. A search that was begun without one goes on so.
	DefaultWarmup bool
}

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

// Search measures points, or reuses saved ones, until it knows the limit. It rewrites
// search.json after each. With an error, the answer holds what was found until then.
func (s *Sweep) Search(ctx context.Context, search Search) (*Answer, error) {
	answer := &Answer{Format: 1, Objective: search.Objective, Range: [2]int{search.Range.First, search.Range.Last}, Tolerance: search.Tolerance}
	answer.Trials = []Trial{}
	path := filepath.Join(s.opts.Dir, "search.json")
	if search.DefaultWarmup && !s.opts.Overwrite && s.beganCold(search) {
		search.DefaultWarmup = false
	}
	known := bracket{span: search.Range, tolerance: search.Tolerance}
	for conc, more := known.next(); more; {
		outcome, err := s.try(ctx, search, search.point(conc), len(answer.Trials)+1)
		if errors.Is(err, ErrDown) {
			return answer, errors.Join(err, writeJSON(path, answer))
		}
		if err != nil {
			return answer, err
		}
		met, err := outcome.Result.Meets(search.Objective)
		if err != nil {
			return answer, err
		}
		met = met && outcome.Result.Failed == 0
		known.record(conc, met)
		answer.add(Trial{outcome, conc, met, outcome.Name + ".json"})
		conc, more = known.next()
		answer.Complete = !more
		if err := writeJSON(path, answer); err != nil {
			return answer, err
		}
	}
	return answer, nil
}

// Limiting returns the lowest point that did not meet the objective, if there is one.
func (a *Answer) Limiting() (Trial, bool) {
	for _, t := range slices.Backward(a.Trials) {
		if !t.Met {
			return t, true
		}
	}
	return Trial{}, false
}

// ClientLimited reports whether the client may be why the lowest failing point failed.
func (a *Answer) ClientLimited() bool {
	t, found := a.Limiting()
	return found && (t.Result.Warned("client_bound") || t.Result.Errors[loadgen.KindClientLimit].Count > 0)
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
	span         inferencex.Span
	tolerance    float64
	meets, fails int // the highest and the lowest seen; 0 until there is one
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
	low, high := max(b.meets, b.span.First), b.span.Last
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
