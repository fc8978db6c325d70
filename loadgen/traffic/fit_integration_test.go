//go:build integration

package traffic_test

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// Each seed's run is as long as the log, and is judged by itself.
func TestIntegrationFittedTrafficMatchesItsLog(t *testing.T) {
	paths, _ := filepath.Glob(fixture.Shared(t, "data", "logs") + "/*.csv")
	if len(paths) == 0 {
		t.Fatal("no logs")
	}
	for _, path := range paths {
		want := azureFigures(t, path)
		_, file := fitAndLoad(t, path)
		var length time.Duration
		for _, stage := range file.Stages {
			length += stage.Duration
		}
		for seed := range int64(5) {
			var in, out []float64
			for req, err := range loadgen.Requests(t.Context(), loadgen.Config{Workload: file.Classes, Stages: file.Stages, Seed: seed}) {
				if err != nil {
					t.Fatal(err)
				}
				in, out = append(in, float64(req.InputTokens)), append(out, float64(req.OutputTokens))
			}
			got := figuresOf(in, out, length)
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return within(0.1, a, b) }) {
				t.Errorf("%s, seed %d: rate, median and p90 lengths %v, want %v", filepath.Base(path), seed, got, want)
			}
		}
	}
}

func figuresOf(in, out []float64, length time.Duration) []float64 {
	figures := []float64{float64(len(in)) / length.Seconds()}
	for _, values := range [][]float64{in, out} {
		slices.Sort(values)
		figures = append(figures, values[len(values)/2], values[int(math.Ceil(0.9*float64(len(values))))-1])
	}
	return figures
}

func azureFigures(t *testing.T, path string) []float64 {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var in, out []float64
	for _, row := range rows[1:] {
		prompt, _ := strconv.ParseFloat(row[1], 64)
		reply, _ := strconv.ParseFloat(row[2], 64)
		in, out = append(in, prompt), append(out, reply)
	}
	first, _ := time.Parse(time.DateTime, rows[1][0])
	last, _ := time.Parse(time.DateTime, rows[len(rows)-1][0])
	return figuresOf(in, out, last.Sub(first))
}
