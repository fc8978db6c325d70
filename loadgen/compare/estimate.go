package compare

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

const (
	// defaultNoise stands in for the noise between runs when nothing at all measures it.
	defaultNoise = 0.03
	// leastNoise is the resolution of a saved quantile. No run is taken to be steadier.
	leastNoise = 0.0005
	// With fewer degrees of freedom than leastDF, an interval is too wide to be of use.
	leastDF = 2
	// knownDF is the degrees of freedom of a variance that is given, not estimated.
	knownDF = 1000
)

// A variance is an estimate with its degrees of freedom.
type variance struct{ value, df float64 }

// A sample is the logarithms of one figure over a group's runs. On that scale noise is about
// the same size at every load, and a difference is a ratio.
type sample []float64

// sampleOf returns a figure as it would have been had no run frozen, and the mean of what
// freezes added to that.
func (p *point) sampleOf(g group, m metric) (thawed sample, added float64) {
	figure := m.figure()
	for _, r := range g {
		if value, ok := r.Figures[figure]; ok && (m.rate == "" || r.Batched) {
			shift := m.loss(math.Log(p.freezeCost(r, m)))
			thawed = append(thawed, math.Log(value)-shift)
			added += shift
		}
	}
	return thawed, added / float64(len(thawed))
}

func (s sample) mean() float64 { return stat.Mean(s, nil) }

// spread returns the variance between runs, around each sample's own mean.
func spread(samples ...sample) (v variance) {
	var squares float64
	for _, s := range samples {
		mean := s.mean()
		for _, x := range s {
			squares += (x - mean) * (x - mean)
		}
		v.df += float64(len(s) - 1)
	}
	if v.df > 0 {
		v.value = max(squares/v.df, leastNoise*leastNoise)
	}
	return v
}

// estimate fills in the changes of every point.
func estimate(points []*point, metrics []metric, opts Options) {
	var groups []*point // these are noisier, so they have a pool of their own
	for _, p := range points {
		p.findFreezes()
		groups = append(groups, p.Groups...)
	}
	var changes []*change
	for _, m := range metrics {
		changes = append(changes, estimateMetric(points, m, opts)...)
		changes = append(changes, estimateMetric(groups, m, opts)...)
	}
	judge := judge{comparisons: float64(len(changes)), threshold: opts.Threshold, critical: map[float64]float64{}}
	for _, c := range changes {
		judge.decide(c)
	}
}

func estimateMetric(points []*point, m metric, opts Options) (changes []*change) {
	type observed struct {
		*point
		old, new             sample
		oldFreeze, newFreeze float64
		spread               variance
	}
	var all []observed
	var spreads []variance
	for _, p := range points {
		old, oldFreeze := p.sampleOf(p.before, m)
		current, newFreeze := p.sampleOf(p.after, m)
		if len(old) > 0 && len(current) > 0 && p.judges(m) {
			own := spread(old, current)
			all, spreads = append(all, observed{p, old, current, oldFreeze, newFreeze, own}), append(spreads, own)
		}
	}
	pool := newPool(spreads)
	for _, o := range all {
		c := &change{Figure: m.figure(), metric: m}
		c.Old, c.New = math.Exp(o.old.mean()+o.oldFreeze), math.Exp(o.new.mean()+o.newFreeze)
		// A baseline that froze for longer than the new runs must not hide a loss.
		fair := math.Exp(o.old.mean() + o.newFreeze)
		if m.loss(o.oldFreeze-o.newFreeze) > math.Log(leastCost) && m.loss(c.New/fair-1) > opts.Threshold {
			c.OldWithFreeze, c.Old = c.Old, fair
		}
		perRun := 1/float64(len(o.old)) + 1/float64(len(o.new))
		if between := pool.moderate(o.spread); between.df >= leastDF {
			c.Basis, c.noise = fromRepeats, variance{between.value * perRun, between.df}
		} else {
			c.Basis, c.noise = withoutRepeats(o.point, m, opts.Noise, perRun)
			if c.OldWithFreeze > 0 && c.Basis == fromTimeline {
				c.noise.value *= o.thawPenalty(m)
			}
			c.noise.value = max(c.noise.value, between.value*perRun, o.leastVariance(m))
		}
		o.Changes, changes = append(o.Changes, c), append(changes, c)
	}
	return changes
}

// withoutRepeats returns the variance of a change from what single runs say of themselves.
func withoutRepeats(p *point, m metric, runNoise, perRun float64) (basis, variance) {
	if within, ok := p.timelineVariance(m); ok {
		within.value = max(within.value, leastNoise*leastNoise*perRun)
		// Satterthwaite's degrees of freedom for a sum, one of whose terms is known.
		total := within.value + runNoise*runNoise*perRun
		growth := total / within.value
		return fromTimeline, variance{total, min(within.df*growth*growth, knownDF)}
	}
	runNoise = cmp.Or(runNoise, defaultNoise)
	return assumed, variance{(runNoise*runNoise + p.samplingVariance(m)) * perRun, knownDF}
}

// samplingVariance is the part of a run's noise that is due to its having few requests.
// Requests that were open together share their luck, so it counts waves, not requests.
// A freeze spreads latencies out, so their spread is taken from the steadiest run.
func (p *point) samplingVariance(m metric) float64 {
	var least, perWave float64
	runs := slices.Concat(p.before, p.after)
	for _, r := range runs {
		relative := relativeSpread(r, m.latency)
		if relative > 0 && (least == 0 || relative < least) {
			least = relative
		}
		perWave += 1 / p.waves(r) / float64(len(runs))
	}
	return least * least * perWave
}

// waves returns how many times over the open requests were replaced during a run.
// Requests pile up in an open loop that freezes, so there it is the most of any run of the point.
func (p *point) waves(r *saved.Run) float64 {
	most := waves(r)
	if !closedLoop(r) {
		for _, other := range slices.Concat(p.before, p.after) {
			most = max(most, waves(other))
		}
	}
	return most
}

func waves(r *saved.Run) float64 {
	const customary = 10 // InferenceX sends 10 × concurrency requests, and its rows do not say
	if open := r.MeanConcurrency(); r.Completed > 0 && open > 0 {
		return max(float64(r.Completed)/max(open, 1), 1)
	}
	return customary
}

// A judge turns a change's noise into its interval and verdict, with Bonferroni's correction.
// That holds however the figures depend on each other, and unlike a stepwise method it gives
// intervals that agree with the verdicts.
type judge struct {
	comparisons, threshold float64
	critical               map[float64]float64 // values of t, by degrees of freedom
}

func (j judge) decide(c *change) {
	t := distuv.StudentsT{Sigma: 1, Nu: c.noise.df}
	if _, ok := j.critical[t.Nu]; !ok {
		j.critical[t.Nu] = t.Quantile(1 - (1-confidence)/j.comparisons/2)
	}
	const widest = 20 // keeps the interval finite
	logRatio, stdErr := math.Log(c.New/c.Old), math.Sqrt(c.noise.value)
	margin := min(j.critical[t.Nu]*stdErr, widest)
	c.Change, c.Low, c.High = math.Expm1(logRatio), math.Expm1(logRatio-margin), math.Expm1(logRatio+margin)
	c.P = min(2*t.Survival(math.Abs(logRatio)/stdErr)*j.comparisons, 1)

	switch loss := c.metric.loss(c.Change); {
	case math.Abs(logRatio) <= margin:
		c.Verdict = unclear
	case loss > j.threshold:
		c.Verdict = regression
	case loss > 0:
		c.Verdict = worse
	default:
		c.Verdict = better
	}
}
