package numpy

import "math"

// Sum adds the values in order.
func Sum(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}

// Mean is NaN if there are no values.
func Mean(values []float64) float64 { return Sum(values) / float64(len(values)) }

// Std is the population's standard deviation, and NaN if there are no values.
func Std(values []float64) float64 {
	mean, squares := Mean(values), 0.0
	for _, value := range values {
		squares += (value - mean) * (value - mean)
	}
	return math.Sqrt(squares / float64(len(values)))
}

// Percentile interpolates between the ranks of at least one value. P is from 0 to 100.
func Percentile(sorted []float64, p float64) float64 {
	rank, part := math.Modf(p / 100 * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return below + part*(above-below)
}
