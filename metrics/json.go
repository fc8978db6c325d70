package metrics

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// encoded is a histogram's JSON form. The sums are strings because most JSON readers
// round integers above 2⁵³.
type encoded struct {
	Count      int64  `json:"count"`
	Min        int64  `json:"min"`
	Max        int64  `json:"max"`
	Sum        string `json:"sum"`
	SumSquares string `json:"sum_squares"`
	HDR        string `json:"hdr"`
}

// MarshalJSON encodes h as an object with its exact count, min, max, sum and sum_squares,
// the last two as decimal strings, and its buckets under hdr. That is HdrHistogram's
// compressed V2 format in base64, which its libraries in other languages read.
func (h *Histogram[T]) MarshalJSON() ([]byte, error) {
	s := h.snapshot()
	hdr, err := encodeBuckets(s.buckets, s.max)
	if err != nil {
		return nil, fmt.Errorf("encoding a histogram: %w", err)
	}
	return json.Marshal(encoded{s.count, s.min, s.max, s.sum.big().String(), s.squares.big().String(), string(hdr)})
}

// UnmarshalJSON replaces h with what MarshalJSON wrote. If the data is damaged, it returns
// an error and leaves h as it was.
func (h *Histogram[T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	s, err := decode(data)
	if err != nil {
		return fmt.Errorf("damaged histogram: %w", err)
	}
	*h = Histogram[T]{}
	h.addSnapshot(s)
	return nil
}

func decode(data []byte) (s snapshot, err error) {
	var e encoded
	if err := json.Unmarshal(data, &e); err != nil {
		return s, err
	}
	s.totals = totals{count: e.Count, min: e.Min, max: e.Max}
	if s.sum, err = parseWide("sum", e.Sum); err != nil {
		return s, err
	}
	if s.squares, err = parseWide("sum_squares", e.SumSquares); err != nil {
		return s, err
	}
	if s.buckets, err = decodeBuckets(e.HDR); err != nil {
		return s, fmt.Errorf("hdr: %w", err)
	}
	if s.totals != s.reconciled() || s.scaledVariance().Sign() < 0 {
		return s, errors.New("its count, extremes and sums do not agree with its buckets")
	}
	return s, nil
}

func parseWide(key, digits string) (wide, error) {
	const maxDigits = 58 // those of 2¹⁹²
	if len(digits) <= maxDigits {
		if n, ok := new(big.Int).SetString(digits, 10); ok {
			if w, ok := wideOf(n); ok {
				return w, nil
			}
		}
	}
	return wide{}, fmt.Errorf("%s is missing, or is not a whole number in range", key)
}

func encodeBuckets(buckets []bucket, highest int64) ([]byte, error) {
	hdr := hdrhistogram.NewPacked(1, max(highest, 2), significantDigits)
	for _, b := range buckets {
		if err := hdr.RecordValues(middleOf(b.index), b.count); err != nil {
			return nil, err
		}
	}
	return hdr.Encode()
}

func decodeBuckets(text string) ([]bucket, error) {
	hdr, err := hdrhistogram.DecodePacked([]byte(text))
	if err != nil {
		return nil, err
	}
	if hdr.SignificantFigures() != significantDigits || hdr.LowestTrackableValue() != 1 {
		return nil, fmt.Errorf("it has %d significant digits and a lowest value of %d, not %d and 1",
			hdr.SignificantFigures(), hdr.LowestTrackableValue(), significantDigits)
	}
	var total int64
	buckets := make([]bucket, 0, hdr.Populated())
	for value, count := range hdr.ForEachBucket {
		if total += count; value < 0 || total < 0 {
			return nil, errors.New("it holds a value or a count too large for an int64")
		}
		buckets = append(buckets, bucket{bucketOf(value), count})
	}
	return buckets, nil
}
