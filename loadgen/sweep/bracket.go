package sweep

import (
	"math"
)

// A bracket closes in on a limit by halving the range's logarithm, since the tolerance is a
// ratio. The range's ends are tried only if the search comes near them: the top may overload
// the server for a long time, and the bottom has too few requests for a percentile.
type bracket struct {
	lowest, highest float64
	tolerance       float64
	round           func(float64) float64 // to a load that can be tried
	meets, fails    float64               // the highest and the lowest seen; 0 until there is one
	// reach is how near an end must be to be tried next, as a ratio, while all points have gone its way.
	reach float64
}

// next returns the load to try, or false if the limit is known.
func (b *bracket) next() (float64, bool) {
	low, high := max(b.meets, b.lowest), b.highest
	if b.fails > 0 {
		high = b.fails
	}
	nearEnd := (b.meets == 0) != (b.fails == 0) && high <= low*b.reach
	switch middle := b.round(math.Sqrt(low * high)); {
	case low < middle && middle < high && high > low*(1+b.tolerance) && !nearEnd:
		return middle, true
	case b.meets == 0 && b.fails != low:
		return low, true
	case b.fails == 0 && b.meets != high:
		return high, true
	}
	return 0, false
}
