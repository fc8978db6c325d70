package trace

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func commonPrefix(a, b []uint64) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func TestPrefixTreeAgreesWithPlainLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lists := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64Range(0, 3), 0, 8), 1, 12).Draw(t, "lists")
		tree := prefixTree{}
		var paths []Blocks
		for i, list := range lists {
			if i > 0 {
				earlier := lists[rapid.IntRange(0, i-1).Draw(t, "earlier")]
				list = slices.Concat(earlier[:rapid.IntRange(0, len(earlier)).Draw(t, "kept")], list)
			}
			var runs []run
			for _, id := range list {
				runs = appendRun(runs, run{id, 1})
			}
			cut := rapid.IntRange(len(list)/2, len(list)).Draw(t, "cut")
			lists[i], paths = list[:cut], append(paths, tree.add(runs).prefix(cut))
		}

		var cache Cache[int]
		var cached []int
		for _, i := range rapid.Permutation(slices.Collect(func(yield func(int) bool) {
			for i := range lists {
				yield(i)
			}
		})).Draw(t, "order") {
			if got := slices.Collect(paths[i].All()); !slices.Equal(got, lists[i]) {
				t.Fatalf("list %v reads back as %v", lists[i], got)
			}
			want := 0
			for _, j := range cached {
				shared := commonPrefix(lists[i], lists[j])
				if got := paths[i].common(paths[j]); got != shared {
					t.Fatalf("%v and %v share %d ids, want %d", lists[i], lists[j], got, shared)
				}
				want = max(want, shared)
			}
			if hits, j := cache.Lookup(paths[i]); hits != want || commonPrefix(lists[i], lists[j]) < want {
				t.Fatalf("%v hits %d ids of %v, want %d", lists[i], hits, lists[j], want)
			}
			cache.Add(paths[i], i)
			cached = append(cached, i)
		}
	})
}
