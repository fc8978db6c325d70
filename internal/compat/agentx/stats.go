package agentx

import (
	"math"
	"slices"
	"strconv"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
)

// An object is a part of a JSON document.
type object = map[string]any

// A sample is a sorted list of values.
type sample []float64

// positive leaves out zeros, which stand for missing values.
func positive(values []float64) sample {
	return sorted(slices.DeleteFunc(values, func(v float64) bool { return v <= 0 }))
}

func sorted(values []float64) sample { return slices.Sorted(slices.Values(values)) }

func (s sample) addPercentiles(stats object, percentiles ...int) object {
	for _, p := range percentiles {
		stats["p"+strconv.Itoa(p)] = numpy.Percentile(s, float64(p))
	}
	return stats
}

// stats are the aggregate's six statistics, or none for an empty sample.
func (s sample) stats() object {
	if len(s) == 0 {
		return object{}
	}
	return s.addPercentiles(object{"mean": numpy.Mean(s), "std": numpy.Std(s)}, 50, 75, 90, 95)
}

// rates turns times per token into tokens per second. Each statistic is the reciprocal of
// the time's, so p90 is still the slow tail. Only the deviation is taken over the rates.
func (s sample) rates() object {
	stats := s.stats()
	for name, value := range stats {
		stats[name] = 1 / value.(float64)
	}
	if len(s) > 0 {
		rates := make([]float64, len(s))
		for i, v := range s {
			rates[i] = 1 / v
		}
		stats["std"] = numpy.Std(rates)
	}
	return stats
}

// rounded gives every number in value five decimals, and turns an unknown one (NaN) into null.
func rounded(value any) any {
	switch value := value.(type) {
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil
		}
		short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', 5, 64), 64)
		return short
	case object:
		for key, inner := range value {
			value[key] = rounded(inner)
		}
	case []object:
		for _, inner := range value {
			rounded(inner)
		}
	}
	return value
}
