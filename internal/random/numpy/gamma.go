package numpy

import "math"

// Gamma is gamma(shape): a value from the gamma distribution of scale 1. Shape must be above 0.
func (r *RandomState) Gamma(shape float64) float64 {
	switch {
	case shape == 1:
		return r.exponential()
	case shape < 1:
		return r.smallGamma(shape)
	}
	// Marsaglia and Tsang's method.
	d := shape - 1.0/3
	c := 1 / math.Sqrt(9*d)
	for {
		x := r.normal()
		v := 1 + c*x
		if v <= 0 {
			continue
		}
		v = v * v * v
		if u := r.mt.float(); u < 1-0.0331*(x*x)*(x*x) || math.Log(u) < x*x/2+d*(1-v+math.Log(v)) {
			return d * v
		}
	}
}

func (r *RandomState) smallGamma(shape float64) float64 {
	for {
		u, limit := r.mt.float(), r.exponential()
		if u > 1-shape {
			y := -math.Log((1 - u) / shape)
			u, limit = 1-shape+shape*y, limit+y
		}
		if x := math.Pow(u, 1/shape); x <= limit {
			return x
		}
	}
}

func (r *RandomState) exponential() float64 { return -math.Log(1 - r.mt.float()) }

// normal uses the polar method, which gives two values at a time.
func (r *RandomState) normal() float64 {
	if r.hasSpare {
		r.hasSpare = false
		return r.spare
	}
	for {
		x, y := 2*r.mt.float()-1, 2*r.mt.float()-1
		if square := x*x + y*y; square < 1 && square != 0 {
			scale := math.Sqrt(-2 * math.Log(square) / square)
			r.spare, r.hasSpare = scale*x, true
			return scale * y
		}
	}
}
