package loadgen

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTimelinesMergeExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var whole, merged Timeline
		var parts [3]Timeline
		var total time.Duration
		for range rapid.IntRange(1, 30).Draw(t, "requests") {
			start := time.Unix(1_800_000_000, rapid.Int64Range(0, int64(time.Hour)).Draw(t, "start"))
			took := time.Duration(rapid.Int64Range(0, int64(time.Minute)).Draw(t, "took"))
			total += took
			for _, line := range []*Timeline{&whole, &parts[rapid.IntRange(0, 2).Draw(t, "part")]} {
				line.cover(start, start.Add(took), 0)
				line.spread(start, took, func(b *Bucket, _, within time.Duration) { b.Busy += within })
			}
		}
		for i := range parts {
			merged.merge(&parts[i])
		}
		if err := merged.check(); err != nil || merged.Start.UnixNano()%int64(merged.Width) != 0 {
			t.Fatalf("buckets of %v from %v: %v", merged.Width, merged.Start, err)
		}
		for _, bucket := range merged.Buckets {
			total -= bucket.Busy
		}
		if total != 0 || !reflect.DeepEqual(merged, whole) {
			t.Fatalf("%v lost; merged\n%v\nwhole\n%v", total, merged, whole)
		}
	})
}
