package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

const (
	maxClasses = 64
	maxNames   = 100_000 // of classes, among which the busiest are found
	otherClass = "other"
)

// classCounts counts a recording's rows by their class, such as the model that they asked for.
// Its keys are hashes of the names, which unlike numbers do not depend on the rows' order.
type classCounts map[uint32]*class

type class struct {
	name string
	rows int
}

// add counts a row, and returns the key of its class. Letter case makes no difference.
func (counts classCounts) add(name string) uint32 {
	name = strings.TrimSpace(name)
	key := uint32(splitmix.MixText(0, strings.ToLower(name)))
	switch c := counts[key]; {
	case c != nil:
		c.rows++
		if name < c.name {
			c.name = strings.Clone(name)
		}
	case len(counts) < maxNames:
		counts[key] = &class{strings.Clone(name), 1}
	}
	return key
}

// rank returns the classes' names, the busiest first, and a function that gives a key's place
// among them. Classes that have no name, or no room, are all in the last.
func (counts classCounts) rank() (names []string, placeOf func(key uint32) int) {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b uint32) int {
		return cmp.Or(counts[b].rows-counts[a].rows, cmp.Compare(counts[a].name, counts[b].name))
	})
	places := map[uint32]int{}
	for _, key := range keys {
		name := fmt.Sprintf("%.80s", display.Printable(counts[key].name))
		if name != "" && name != otherClass && !slices.Contains(names, name) && len(names) < maxClasses-1 {
			places[key] = len(names)
			names = append(names, name)
		}
	}
	if len(places) < len(keys) {
		names = append(names, otherClass)
	}
	return names, func(key uint32) int {
		if place, ok := places[key]; ok {
			return place
		}
		return len(places)
	}
}
