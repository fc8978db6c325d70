package traffic

import (
	"fmt"
	"slices"
	"sync"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A run of twice a conversation's length sends this share, and has the full load for its second half.
const settledShare = 0.75

// A loadGauge tells whether conversations reached the load that their rate stands for. That takes
// as long as one lasts, since until then the later turns of earlier arrivals are missing.
type loadGauge struct {
	mu              sync.Mutex
	sent            int // requests, those of warm-up too
	atFirst, atLast int // sent, as of the first and the latest measured arrival
	planned         int // turns of the measured sessions
}

// arrive notes a session that means to send so many requests, and is about to send the first.
func (g *loadGauge) arrive(s *loadgen.Session, turns int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sent++; s.Warmup() {
		return
	}
	if g.atLast == 0 {
		g.atFirst = g.sent - 1
	}
	g.atLast, g.planned = g.sent, g.planned+turns
}

// sendAgain notes a later turn.
func (g *loadGauge) sendAgain() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sent++
}

// forgo notes turns that no length of run would have sent.
func (g *loadGauge) forgo(s *loadgen.Session, turns int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !s.Warmup() {
		g.planned -= turns
	}
}

// report is called once every session has ended.
func (g *loadGauge) report(res *loadgen.Result) {
	stages := res.Settings.Stages
	byRate := res.Settings.Rate > 0 || len(stages) > 0 && !slices.ContainsFunc(stages, func(s loadgen.Stage) bool { return s.Concurrency > 0 })
	if share := float64(g.atLast-g.atFirst) / float64(g.planned); byRate && share < settledShare {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "rate_not_reached", Message: fmt.Sprintf(
			"while conversations were arriving, the server got %.0f%% of the requests that this rate of them comes to, "+
				"so the figures are those of a lighter load: let them arrive for several times as long as one lasts", 100*share)})
	}
}
