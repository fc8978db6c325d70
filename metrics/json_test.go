package metrics_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/HdrHistogram/hdrhistogram-go"
	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/metrics"
)

func encode(t rapid.TB, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode[T any](t rapid.TB, data []byte) *T {
	t.Helper()
	v := new(T)
	if err := json.Unmarshal(data, v); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return v
}

func TestPartsMergeExactlyThroughJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := append(samples().Draw(t, "some"), samples().Draw(t, "more")...)
		cut := rapid.IntRange(0, len(values)).Draw(t, "cut")
		merged := decode[metrics.Histogram[int64]](t, encode(t, histogramOf(values[:cut]...)))
		merged.Merge(decode[metrics.Histogram[int64]](t, encode(t, histogramOf(values[cut:]...))))
		if got, want := encode(t, merged), encode(t, histogramOf(values...)); !bytes.Equal(got, want) {
			t.Fatalf("merged parts are %s, the whole is %s", got, want)
		}
	})
}

func TestHdrHistogramReadsTheSameBuckets(t *testing.T) {
	values := []int64{0, 1, 2047, 2048, 2049, 1e6, 1e6, 3.6e12}
	want := hdrhistogram.New(1, 3.6e12, 3)
	for _, v := range values {
		if err := want.RecordValue(v); err != nil {
			t.Fatal(err)
		}
	}
	got, err := hdrhistogram.Decode([]byte(decode[struct{ HDR string }](t, encode(t, histogramOf(values...))).HDR))
	if err != nil || !got.Equals(want) {
		t.Errorf("HdrHistogram reads other buckets than it would have made; error %v", err)
	}
}

func TestEncodingDuringWritesIsReadable(t *testing.T) {
	var h metrics.Histogram[int64]
	var writer sync.WaitGroup
	writer.Go(func() {
		for v := range int64(200_000) {
			h.Record(4e9 + v*v)
		}
	})
	defer writer.Wait()
	for range 20 {
		if seen := decode[metrics.Histogram[int64]](t, encode(t, &h)); seen.Count() > 0 && seen.Quantile(0.5) < 3.99e9 {
			t.Fatalf("median %d is below every value", seen.Quantile(0.5))
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	good := encode(t, histogramOf(10, 20, 5e9))
	hdr := decode[struct{ HDR string }](t, good).HDR
	coarse, err := hdrhistogram.New(1, 1000, 2).Encode(hdrhistogram.V2CompressedEncodingCookieBase)
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		key   string
		value any
		want  string
	}{
		{"count", 4, "do not agree"},
		{"count", -3, "do not agree"},
		{"count", "3", "count"},
		{"min", 9, "do not agree"},
		{"max", 6e9, "do not agree"},
		{"sum", "1", "do not agree"},
		{"sum", "-1", "sum is missing"},
		{"sum", nil, "sum is missing"},
		{"sum_squares", "60000000000", "do not agree"},
		{"sum_squares", strings.Repeat("9", 58), "sum_squares is missing"},
		{"hdr", nil, "hdr:"},
		{"hdr", hdr[:len(hdr)-8], "hdr:"},
		{"hdr", hdr[:30] + "////" + hdr[34:], "hdr:"},
		{"hdr", string(coarse), "2 significant digits"},
	} {
		object := *decode[map[string]any](t, good)
		object[tc.key] = tc.value
		h := histogramOf(7)
		err := json.Unmarshal(encode(t, object), h)
		if err == nil || !strings.HasPrefix(err.Error(), "damaged histogram: ") || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s = %v: error %v, want one with %q", tc.key, tc.value, err, tc.want)
		}
		if h.Count() != 1 || h.Max() != 7 {
			t.Errorf("%s = %v: the histogram was changed", tc.key, tc.value)
		}
	}
}

func FuzzUnmarshalJSON(f *testing.F) {
	f.Add(encode(f, histogramOf()))
	f.Add(encode(f, histogramOf(1, 2, 3e9, 1<<62)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var h metrics.Histogram[int64]
		if json.Unmarshal(data, &h) != nil {
			return
		}
		if median := h.Quantile(0.5); median < h.Min() || median > h.Max() {
			t.Errorf("median %d is outside %d to %d", median, h.Min(), h.Max())
		}
		decode[metrics.Histogram[int64]](t, encode(t, &h))
	})
}
