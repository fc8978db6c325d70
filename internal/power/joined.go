package power

import (
	"maps"
	"slices"
)

// joinedGPU returns a GPU whose samples, in the log's order, are those of several loggers, as when
// the logs of two nodes were joined and both number their GPUs from 0. It is empty if there is none.
func joinedGPU(all Samples) string {
	for _, gpu := range slices.Sorted(maps.Keys(all)) {
		if startsOver(all[gpu]) || interleaved(averaged(slices.Clone(all[gpu]))) {
			return gpu
		}
	}
	return ""
}

// startsOver reports whether samples that are mostly in order go over the same time again, with other values.
func startsOver(samples []sample) bool {
	const shortestPass = 4 // in shuffled rows, time goes back every other sample
	var passes [][]sample
	first := 0
	for i := range samples {
		if i+1 == len(samples) || samples[i+1][0] < samples[i][0] {
			passes, first = append(passes, samples[first:i+1]), i+1
		}
	}
	for i := 1; i < len(passes) && len(passes)*shortestPass <= len(samples); i++ {
		a, b := passes[i-1], passes[i]
		if max(a[0][0], b[0][0]) < min(a[len(a)-1][0], b[len(b)-1][0]) && !slices.Equal(a, b) {
			return true
		}
	}
	return false
}

// interleaved reports whether sorted samples are unevenly spaced, though every nth of them keeps
// to a steady beat of about a second or less.
func interleaved(samples []sample) bool {
	const mostLoggers, longestBeat, leastUneven = 32, 1.5, 0.05
	if len(samples) < 2 {
		return false
	}
	beat := func(n int) (longest, spread float64) {
		var gaps []float64
		for i, s := range samples[n:] {
			gaps = append(gaps, s[0]-samples[i][0])
		}
		slices.Sort(gaps)
		longest = gaps[len(gaps)-1-len(gaps)/10]
		return longest, longest - gaps[len(gaps)/10]
	}
	_, uneven := beat(1)
	for n := 2; uneven > leastUneven && n <= min(mostLoggers, len(samples)/4); n++ {
		if longest, spread := beat(n); longest < longestBeat && 10*spread < uneven {
			return true
		}
	}
	return false
}
