package loadgen

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

func addRequest(line *Timeline, start time.Time, ttft time.Duration) {
	line.cover(start, start.Add(ttft), 0)
	line.addCompleted(&Record{Start: start, Due: start, TTFT: ttft, E2EL: ttft, OutputTokens: 1}, start)
}

func TestQuantilesOverTimeAreTrueAndSurviveShardsAndFiles(t *testing.T) {
	const window = bucketsPerWindow * 512 * time.Millisecond // of a minute's run
	random, origin := rand.New(rand.NewPCG(1, 2)), time.Unix(1_800_000_000, 0).Truncate(window)
	var whole, merged Timeline
	var shards [3]Timeline
	exact := map[int64][]float64{}
	for i := range 30_000 {
		start := origin.Add(time.Duration(i) * 2 * time.Millisecond)
		ttft := time.Duration(float64(1+i/10_000) * math.Exp(random.NormFloat64()) * 1e6)
		addRequest(&whole, start, ttft)
		addRequest(&shards[min(i/2000, 2)], start, ttft) // their widths differ
		number := start.Add(ttft).UnixNano() / int64(window)
		exact[number] = append(exact[number], float64(ttft))
	}
	for _, shard := range shards {
		data, _ := json.Marshal(Result{Timeline: shard})
		var read Result
		if err := json.Unmarshal(data, &read); err != nil {
			t.Fatal(err)
		}
		merged.merge(&read.Timeline)
	}
	if !reflect.DeepEqual(merged, whole) {
		t.Error("the shards do not add up to the whole")
	}
	for _, q := range []float64{0.5, 0.99} {
		checked := 0
		for at, got := range merged.Quantiles("ttft", q) {
			if at.UnixNano()%int64(window) == 0 {
				continue // a window at an end was joined to its neighbour
			}
			sorted := slices.Sorted(slices.Values(exact[at.UnixNano()/int64(window)]))
			rank, fraction := math.Modf(q * float64(len(sorted)-1))
			want := (1-fraction)*sorted[int(rank)] + fraction*sorted[int(rank)+1]
			if checked++; math.Abs(float64(got)/want-1) > 0.022 {
				t.Errorf("the quantile %v at %v is %v, want %v", q, at, got, time.Duration(want))
			}
		}
		if checked < 27 {
			t.Errorf("the quantile %v has %d windows", q, checked)
		}
	}

	shards[0].windows = nil
	merged.merge(&shards[0])
	if got := maps.Collect(merged.Quantiles("ttft", 0.5)); len(got) > 0 {
		t.Errorf("with a shard that has no windows, the medians are %v", got)
	}
}

func TestAQuantileOverTimeWaitsForEnoughRequestsAndLosesNone(t *testing.T) {
	for requests, stretches := range map[int]int{99: 0, 100: 1, 250: 2} {
		var line Timeline
		for i := range requests {
			ttft := time.Millisecond
			if i >= requests-3 {
				ttft = time.Second
			}
			addRequest(&line, time.Unix(1_800_000_000+int64(i), 0), ttft)
		}
		got := slices.Sorted(maps.Values(maps.Collect(line.Quantiles("ttft", 0.99))))
		if len(got) != stretches || stretches > 0 && got[stretches-1] < 970*time.Millisecond {
			t.Errorf("%d requests give %v, want %d values that end in 1s", requests, got, stretches)
		}
	}
}

func TestDamagedWindowsAreRefused(t *testing.T) {
	for _, window := range []string{`null`, `""`, `"300"`, `"300 -1"`, `"2000000000 1"`, `"300 x"`} {
		if err := json.Unmarshal([]byte(`{"loadgen": {"format": 1, "timeline": {"windows": {"ttft": {"1": `+window+`}}}}}`), new(Result)); !errors.Is(err, errDamagedWindow) {
			t.Errorf("%s gives %v", window, err)
		}
	}
}
