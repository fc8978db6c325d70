package results_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/results"
)

func result() *loadgen.Result {
	return resultstest.Point{TP: 2, Concurrency: 4, Waves: resultstest.Steady(1)}.Result()
}

func TestOnlyLoadgensOwnRunsHaveAResult(t *testing.T) {
	want := result()
	runs, err := results.Load(fixture.Save(t, t.TempDir(), "a.json", want), "testdata/conc4.json")
	if err != nil || len(runs) != 2 {
		t.Fatalf("got %d runs and %v, want 2", len(runs), err)
	}
	if own := runs[0]; own.Result == nil || own.Result.TTFT.Max() != want.TTFT.Max() || own.Labels["topology"] != "tp2" {
		t.Errorf("loadgen's run is %+v", own)
	}
	if other := runs[1]; other.Result != nil || other.Figures["mean_ttft_ms"] != 120 {
		t.Errorf("the other tool's run is %+v", other)
	}
}

func TestMergePassesOverOnlyAnEarlierMergeAtOut(t *testing.T) {
	dir := t.TempDir()
	for i := range 2 {
		shard := result()
		shard.Settings.Shard = loadgen.Shard{Index: i, Count: 2}
		fixture.Save(t, dir, fmt.Sprintf("%d.json", i), shard)
	}
	merged, err := results.Merge("", dir)
	if err != nil || merged.Completed != 80 {
		t.Fatalf("got %+v and %v, want 80 requests", merged, err)
	}
	out := fixture.Save(t, dir, "merged.json", merged)
	for _, tc := range []struct {
		out   string
		paths []string
		want  string
	}{
		{out, []string{dir}, "<nil>"},
		{"", []string{dir}, "merged.json is not a shard"},
		{filepath.Join(dir, "1.json"), []string{dir}, "would overwrite shard 1/2"},
		{out, []string{dir, dir}, "is given twice"},
		{out, nil, "no shards"},
	} {
		_, err := results.Merge(tc.out, tc.paths...)
		if !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("error %v, want %q", err, tc.want)
		}
	}
}
