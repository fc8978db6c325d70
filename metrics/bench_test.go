package metrics_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/goloadgen/go-loadgen/metrics"
)

// gaps returns one reply's worth of token gaps, in nanoseconds, around 20 ms.
func gaps() []int64 {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]int64, 1024)
	for i := range values {
		values[i] = int64(20e6 * math.Exp(0.3*random.NormFloat64()))
	}
	return values
}

// benchmarkWriters reports the wall time per value, with the work shared among goroutines.
func benchmarkWriters(b *testing.B, record func(values []int64)) {
	values := gaps()
	for _, goroutines := range []int{1, 2, 8} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			b.ReportAllocs()
			var writers sync.WaitGroup
			for range goroutines {
				writers.Go(func() {
					for left := b.N / goroutines; left > 0; left -= len(values) {
						record(values[:min(left, len(values))])
					}
				})
			}
			writers.Wait()
		})
	}
}

func BenchmarkRecord(b *testing.B) {
	var h metrics.Histogram[int64]
	benchmarkWriters(b, func(values []int64) {
		for _, v := range values {
			h.Record(v)
		}
	})
}

func BenchmarkRecordAll(b *testing.B) {
	var h metrics.Histogram[int64]
	benchmarkWriters(b, func(values []int64) { h.RecordAll(slices.Values(values)) })
}

// BenchmarkLockedHdrHistogram is the usual alternative, which keeps no exact sums.
func BenchmarkLockedHdrHistogram(b *testing.B) {
	var mu sync.Mutex
	h := hdrhistogram.New(1, 3.6e12, 3)
	benchmarkWriters(b, func(values []int64) {
		for _, v := range values {
			mu.Lock()
			_ = h.RecordValue(v) // always in range
			mu.Unlock()
		}
	})
}

func BenchmarkQuantile(b *testing.B) {
	h := histogramOf(gaps()...)
	for b.Loop() {
		h.Quantile(0.99)
	}
}

func BenchmarkUnmarshalJSON(b *testing.B) {
	data := encode(b, histogramOf(gaps()...))
	b.ReportAllocs()
	for b.Loop() {
		decode[metrics.Histogram[int64]](b, data)
	}
}
