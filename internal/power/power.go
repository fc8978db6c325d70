// Package power works out the energy that GPUs used during a run, from an exporter's pages or
// a log, by the method and the rules of InferenceX. Nothing here fails: a fault becomes a reason.
package power

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	maxGap   = 3 * time.Second // between two samples of a GPU
	maxWatts = 1e6             // above this, a reading is a driver's code for "unknown"
	maxGPUs  = 10_000
)

// SchemaVersion is what InferenceX calls figures that each bear the energy of the whole deployment.
const SchemaVersion = 2

// FigureNames are InferenceX's names for the figures.
var FigureNames = []string{
	"avg_power_w", "avg_total_gpu_power_w", "total_gpu_energy_j",
	"joules_per_successful_query", "joules_per_input_token", "joules_per_output_token", "joules_per_total_token",
}

// A sample is a time in Unix seconds, and the watts at that time.
type sample = [2]float64

// Samples holds each GPU's samples, in any order.
type Samples map[string][]sample

// A Window is the time that was measured, in Unix seconds.
type Window struct{ Start, End float64 }

// Unix returns a time as the result file has it.
func Unix(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

// near reports whether a sample at that time can bear on the window.
func (w Window) near(at float64) bool {
	return at >= w.Start-maxGap.Seconds() && at <= w.End+maxGap.Seconds()
}

// A Reading is what a source gave for one window.
type Reading struct {
	Samples Samples
	// Reasons are the codes of the rules that were broken, and Notes explain the first case of each.
	Reasons, Notes []string

	joined string // a log's GPU that seems to be several
}

// Fail notes that a rule was broken.
func (r *Reading) Fail(code, format string, args ...any) {
	if !slices.Contains(r.Reasons, code) {
		r.Reasons, r.Notes = append(r.Reasons, code), append(r.Notes, fmt.Sprintf(format, args...))
	}
}

func (r *Reading) add(gpu string, at, watts float64) {
	switch {
	case watts < 0 || watts > maxWatts:
		r.Fail("invalid_power_sample", "GPU %.80s has a reading of %g W", gpu, watts)
	case len(r.Samples) == maxGPUs && r.Samples[gpu] == nil:
		r.Fail("expected_gpu_count_mismatch", "there are more than %d GPUs", maxGPUs)
	default:
		r.Samples[gpu] = append(r.Samples[gpu], sample{at, watts})
	}
}

// reaches reports whether there are samples, and every GPU has one at that time or later.
func (s Samples) reaches(at float64) bool {
	for _, samples := range s {
		if !slices.ContainsFunc(samples, func(s sample) bool { return s[0] >= at }) {
			return false
		}
	}
	return len(s) > 0
}

// Joules returns the energy of all GPUs over the window, which holds only if r then has no
// reasons. It expects so many GPUs, or any number if that is zero.
func (r *Reading) Joules(w Window, gpus int) (joules float64) {
	switch seen := len(r.Samples); {
	case seen == 0 && len(r.Reasons) == 0:
		r.Fail("no_usable_power_samples", "there is no sample from the time of the run")
	case seen > 0 && gpus > 0 && seen != gpus:
		r.Fail("expected_gpu_count_mismatch", "the samples are of %d GPUs, and the deployment has %d", seen, gpus)
	case gpus == 0 && r.joined != "":
		r.Fail("gpu_identity_missing", "several loggers wrote rows for GPU %.80s: if they are several nodes', add a uuid or hostname column", r.joined)
	}
	for _, gpu := range slices.Sorted(maps.Keys(r.Samples)) {
		samples := averaged(r.Samples[gpu])
		switch late, early := samples[0][0]-w.Start, w.End-samples[len(samples)-1][0]; {
		case len(samples) < 2:
			r.Fail("insufficient_power_samples", "GPU %.80s has only one sample", gpu)
		case late > 0:
			r.Fail("benchmark_window_not_bracketed", "the samples of GPU %.80s start %.3f s after the run's start", gpu, late)
		case early > 0:
			r.Fail("benchmark_window_not_bracketed", "the samples of GPU %.80s end %.3f s before the run's end", gpu, early)
		default:
			joules += r.integrate(gpu, samples, w)
		}
	}
	return joules
}

// integrate adds up the trapezoids between samples, as far as they lie in the window.
func (r *Reading) integrate(gpu string, samples []sample, w Window) (joules float64) {
	for i, right := range samples[1:] {
		left := samples[i]
		from, to, gap := max(left[0], w.Start), min(right[0], w.End), right[0]-left[0]
		if from >= to {
			continue
		}
		if gap > maxGap.Seconds() {
			r.Fail("sampling_gap_exceeded", "GPU %.80s has no sample for %.3f s, and the limit is %v", gpu, gap, maxGap)
		}
		middle := (from - left[0] + (to-from)/2) / gap
		joules += (to - from) * (left[1] + middle*(right[1]-left[1]))
	}
	return joules
}

// averaged sorts samples by time, and makes one of those that share a time.
func averaged(samples []sample) (unique []sample) {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a[0], b[0]) })
	count := 0.0
	for i, s := range samples {
		if i == 0 || s[0] != samples[i-1][0] {
			unique, count = append(unique, s), 0
		}
		count++
		mean := &unique[len(unique)-1][1]
		*mean += (s[1] - *mean) / count
	}
	return unique
}
