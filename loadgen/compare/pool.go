package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
)

// mostPriorDF limits how far the pool is trusted. A sweep has too few points to show that
// they are all equally noisy.
const mostPriorDF = 20

// A pool is what the points of a sweep say together about the noise between runs.
//
// A few repeats measure one point's noise badly, and one variance for all points would be
// too small for the noisy ones. So each point's variance is drawn toward a common prior, the
// more strongly the more the points agree. This is the empirical Bayes method of Smyth (2004).
type pool struct {
	prior   variance
	totalDF float64
}

func newPool(spreads []variance) (p pool) {
	spreads = slices.DeleteFunc(slices.Clone(spreads), func(v variance) bool { return v.df == 0 })
	if len(spreads) == 0 {
		return p
	}
	var squares, byChance float64
	logs := make([]float64, len(spreads))
	for i, v := range spreads {
		squares += v.value * v.df
		p.totalDF += v.df
		logs[i] = math.Log(v.value) - logBias(v.df)
		byChance += trigamma(v.df/2) / float64(len(spreads))
	}
	p.prior = variance{squares / p.totalDF, mostPriorDF}
	// What the points disagree by, beyond chance, sets the prior's degrees of freedom.
	if excess := stat.Variance(logs, nil) - byChance; len(spreads) > 1 && excess > trigamma(mostPriorDF/2) {
		df := 2 * inverseTrigamma(excess)
		p.prior = variance{math.Exp(stat.Mean(logs, nil) + logBias(df)), df}
	}
	return p
}

// moderate returns the best estimate of a point's variance, given its own, which may have no
// degrees of freedom. The pool never makes a point look steadier than its own runs do.
func (p pool) moderate(own variance) variance {
	if p.totalDF == 0 {
		return own
	}
	df := p.prior.df + own.df
	blend := (p.prior.value*p.prior.df + own.value*own.df) / df
	return variance{max(blend, own.value), min(df, p.totalDF)}
}

// logBias is the mean of log(estimate/truth) for a variance with df degrees of freedom.
func logBias(df float64) float64 { return mathext.Digamma(df/2) - math.Log(df/2) }

func trigamma(x float64) float64 { return mathext.Zeta(2, x) }

// inverseTrigamma bisects, on a function that only falls.
func inverseTrigamma(y float64) float64 {
	low, high := 1e-3, float64(mostPriorDF)
	for range 30 {
		if middle := (low + high) / 2; trigamma(middle) > y {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
