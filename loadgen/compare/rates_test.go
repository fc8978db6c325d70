// These simulations are arithmetic on one goroutine, which the race detector only slows down.

//go:build !race

package compare

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/internal/saved"
)

var trials = flag.Int("trials", 30, "comparisons to simulate for each error rate")

const sweepPoints = 28

// A world is a way in which the runs of a sweep vary.
type world struct {
	repeats int
	// runNoise is the relative noise between runs at a point.
	runNoise func(point int) float64
	// heavyTails draws that noise from Student's t with four degrees of freedom.
	heavyTails bool

	// With waves, a run has a timeline along which the server's speed drifts.
	waves                  int
	waveNoise, correlation float64

	givenNoise float64 // Options.Noise
}

func everywhere(noise float64) func(int) float64 { return func(int) float64 { return noise } }

func (w world) noise(random *rand.Rand, point int) float64 {
	draw := random.NormFloat64()
	if w.heavyTails {
		draw /= math.Sqrt(random.ExpFloat64() + random.ExpFloat64()) // scaled to a variance of 1
	}
	return math.Exp(draw * w.runNoise(point))
}

// run makes up one run. Without a timeline each figure has its own noise, which is the
// hardest case for false alarms.
func (w world) run(random *rand.Rand, point int, slowness float64) *saved.Run {
	if w.waves == 0 {
		figure := func() float64 { return slowness * w.noise(random, point) }
		return &saved.Run{Figures: map[string]float64{
			"output_throughput": 1000 / figure(), "mean_ttft_ms": 80 * figure(), "mean_tpot_ms": 9 * figure(), "mean_e2el_ms": 9000 * figure(),
		}}
	}
	p := resultstest.Point{TP: 8, Concurrency: 4 << (point % 7)}
	p.Waves = resultstest.Drifting(random, w.waves, slowness*w.noise(random, point), w.waveNoise, w.correlation)
	r := &saved.Run{Start: time.Unix(0, 0), Completed: w.waves * p.Concurrency, Figures: map[string]float64{}}
	r.Pace.Concurrency = p.Concurrency
	r.Timeline, r.Duration = p.Timeline()
	for _, m := range metricsOf("mean") {
		var units, seconds float64
		for _, s := range stretches(r, m) {
			units, seconds = units+s.units, seconds+s.time.Seconds()
		}
		if r.Figures[m.figure()] = 1000 * seconds / units; m.latency == "" {
			r.Figures[m.figure()] = units / seconds
		}
	}
	return r
}

// trial compares two equal sweeps, then the same two with one point 15% slower.
func (w world) trial(random *rand.Rand) (falseAlarm, caught bool) {
	repeats := func(point int, slowness float64) (g group) {
		for range w.repeats {
			g = append(g, w.run(random, point, slowness))
		}
		return g
	}
	points := make([]*point, sweepPoints)
	for i := range points {
		points[i] = &point{before: repeats(i, 1), after: repeats(i, 1)}
	}
	regressed := func(p *point) bool { return slices.ContainsFunc(p.Changes, isRegression) }
	opts := Options{Threshold: 0.05, Statistic: "mean", Noise: w.givenNoise}
	estimate(points, metricsOf("mean"), opts)
	falseAlarm = slices.ContainsFunc(points, regressed)

	slow := random.IntN(sweepPoints)
	points[slow].after = repeats(slow, 1.15)
	for _, p := range points {
		p.Changes = nil
	}
	estimate(points, metricsOf("mean"), opts)
	return falseAlarm, regressed(points[slow])
}

func (w world) rates(trials int) (falseAlarms, caught float64) {
	random := rand.New(rand.NewPCG(1, 1))
	for range trials {
		alarmed, found := w.trial(random)
		if alarmed {
			falseAlarms++
		}
		if found {
			caught++
		}
	}
	return falseAlarms / float64(trials), caught / float64(trials)
}

func TestFiveRepeatsMakeAReliableGate(t *testing.T) {
	falseAlarms, caught := world{repeats: 5, runNoise: everywhere(0.03)}.rates(400)
	if falseAlarms > 0.05 || caught < 0.95 {
		t.Errorf("false alarms %v and caught %v, want at most 0.05 and at least 0.95", falseAlarms, caught)
	}
}

// TestErrorRates measures the rates in docs/reference/compare.md. A row whose limits are loose shows
// what the method cannot do.
func TestErrorRates(t *testing.T) {
	fourNoisy := func(point int) float64 { return map[bool]float64{false: 0.03, true: 0.09}[point%7 == 6] }
	ramp := func(point int) float64 { return 0.005 * math.Pow(16, float64(point)/(sweepPoints-1)) }
	for _, tc := range []struct {
		name                   string
		world                  world
		mostFalse, leastCaught float64
	}{
		{"5 repeats", world{repeats: 5, runNoise: everywhere(0.03)}, 0.05, 0.95},
		{"3 repeats", world{repeats: 3, runNoise: everywhere(0.03)}, 0.05, 0.95},
		{"2 repeats", world{repeats: 2, runNoise: everywhere(0.03)}, 0.05, 0.7},
		{"5 repeats, four points at 9%", world{repeats: 5, runNoise: fourNoisy}, 0.05, 0.8},
		{"5 repeats, 0.5% to 8%", world{repeats: 5, runNoise: ramp}, 0.05, 0.7},
		{"5 repeats, heavy tails", world{repeats: 5, runNoise: everywhere(0.03), heavyTails: true}, 0.05, 0.95},
		{"single, no timeline", world{repeats: 1, runNoise: everywhere(0.03)}, 0.05, 0.7},
		{"single, independent waves", world{repeats: 1, runNoise: everywhere(0), waves: 10, waveNoise: 0.03}, 0.05, 0.8},
		{"single, noisy waves", world{repeats: 1, runNoise: everywhere(0), waves: 10, waveNoise: 0.10}, 0.05, 0},
		{"single, drifting waves", world{repeats: 1, runNoise: everywhere(0), waves: 10, waveNoise: 0.03, correlation: 0.5}, 0.05, 0.7},
		{"single, 100 drifting waves", world{repeats: 1, runNoise: everywhere(0), waves: 100, waveNoise: 0.05, correlation: 0.8}, 0.05, 0.5},
		{"single, 3% between runs", world{repeats: 1, runNoise: everywhere(0.03), waves: 10, waveNoise: 0.03}, 1, 0.5},
		{"single, 3% between runs, given", world{repeats: 1, runNoise: everywhere(0.03), waves: 10, waveNoise: 0.03, givenNoise: 0.03}, 0.05, 0.2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			falseAlarms, caught := tc.world.rates(*trials)
			t.Logf("false alarms %.1f%%, caught %.1f%%", 100*falseAlarms, 100*caught)
			slack := func(rate float64) float64 { return 2 * math.Sqrt(rate*(1-rate)/float64(*trials)) }
			if falseAlarms > tc.mostFalse+slack(tc.mostFalse) || caught < tc.leastCaught-slack(tc.leastCaught) {
				t.Errorf("want at most %v false alarms and at least %v caught", tc.mostFalse, tc.leastCaught)
			}
		})
	}
}
