package sweep

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/inferencex"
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
	known := bracket{span: search.Range, tolerance: search.Tolerance}
	for conc, more := known.next(); more; {
		p := search.point(conc)
		env := plainEnv(p.Config.Model, search.Shape, search.Range.Last) // the server is started once
		outcome, err := s.try(ctx, p, env, len(answer.Trials)+1)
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
		if err := writeJSON(filepath.Join(s.opts.Dir, "search.json"), answer); err != nil {
			return answer, err
		}
	}
	return answer, nil
}

func (s Search) point(concurrency int) Point {
	p := plain(s.Point, s.Shape, concurrency)
	if p.Config.Requests > 0 {
		p.Config.Requests = max(p.Config.Requests, concurrency) // with fewer, any concurrency could pass
	}
	return p
}

// try returns an error if the point says nothing of the server's limit.
func (s *Sweep) try(ctx context.Context, p Point, env []string, number int) (Outcome, error) {
	saved, err := s.resume(ctx, []Point{p})
	if outcome, done := saved[p.Name]; done || err != nil {
		return outcome, err
	}
	s.opts.Note(fmt.Sprintf("[%d] %s", number, p.title()))
	outcome := s.attempt(ctx, p, Batch{Env: env}, new(error))
	switch {
	case ctx.Err() != nil:
		return outcome, loadgen.ErrInterrupted
	case isFatal(outcome.Err):
		return outcome, outcome.Err
	case outcome.Result == nil:
		return outcome, fmt.Errorf("concurrency %d could not start: %s", p.Config.Concurrency, outcome.Cause())
	}
	return outcome, nil
}

// ClientLimited reports whether the client may be why the lowest failing point failed.
func (a *Answer) ClientLimited() bool {
	for _, t := range slices.Backward(a.Trials) {
		if !t.Met {
			return t.Result.Warned("client_bound") || t.Result.Errors[loadgen.KindClientLimit].Count > 0
		}
	}
	return false
}

func (a *Answer) add(t Trial) {
	a.Trials = append(a.Trials, t)
	a.Simulated = a.Simulated || t.Result.Warned("simulated")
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
