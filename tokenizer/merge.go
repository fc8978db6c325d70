package tokenizer

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A merge holds a rank above the id of the token it makes, so merges compare by rank.
type merge uint64

const noMerge merge = math.MaxUint64

func newMerge(rank int, id int32) merge { return merge(rank)<<32 | merge(id) }
func (m merge) id() int32               { return int32(m) }

// A mergeTable maps two tokens to their merge. Encoding spends most of its time waiting
// for this table's memory, and open addressing reads one cache line where a map reads two.
type mergeTable struct {
	slots      []mergeSlot
	multiplier uint64 // random, so that no file can be made to collide
	shift      int
}

type mergeSlot struct {
	pair  uint64 // 0: free
	merge merge
}

type mergeRule struct {
	left, right int32
	merge       merge
}

// newMergeTable indexes rules. Of two for one pair, the later counts.
func newMergeTable(rules []mergeRule) mergeTable {
	size := bits.Len(uint(len(rules) + len(rules)/2 + 1))
	t := mergeTable{slots: make([]mergeSlot, 1<<size), multiplier: rand.Uint64() | 1, shift: 64 - size}
	for _, rule := range rules {
		slot, pair := t.slot(rule.left, rule.right)
		*slot = mergeSlot{pair, rule.merge}
	}
	return t
}

// slot returns where a pair is, or else where it belongs.
func (t *mergeTable) slot(left, right int32) (*mergeSlot, uint64) {
	pair := uint64(left+1)<<32 | uint64(right)
	hash := pair * t.multiplier
	for i := int((hash ^ hash>>32) * 0x9E3779B97F4A7C15 >> t.shift); ; i = (i + 1) & (len(t.slots) - 1) {
		if slot := &t.slots[i]; slot.pair == pair || slot.pair == 0 {
			return slot, pair
		}
	}
}

func (t *mergeTable) get(left, right int32) merge {
	if slot, _ := t.slot(left, right); slot.pair != 0 {
		return slot.merge
	}
	return noMerge
}

// A merger joins symbols until none can be joined: the lowest rank first, and the leftmost
// of equal ranks. It keeps its buffers from word to word.
type merger struct {
	symbols    []int32
	merges     []merge // merges[i] joins symbol i to the one after it
	prev, next []int32
	queue      minHeap
}

// scanLimit is the number of symbols up to which a scan beats a heap.
const scanLimit = 48

// merge returns what is left of m.symbols.
func (m *merger) merge(table *mergeTable) []int32 {
	if len(m.symbols) < 2 {
		return m.symbols
	}
	m.merges = m.merges[:0]
	for i, right := range m.symbols[1:] {
		m.merges = append(m.merges, table.get(m.symbols[i], right))
	}
	if len(m.symbols) <= scanLimit {
		return m.mergeByScan(table)
	}
	return m.mergeByHeap(table)
}

func (m *merger) mergeByScan(table *mergeTable) []int32 {
	symbols, merges := m.symbols, m.merges
	for {
		at, best := 0, noMerge
		for i, candidate := range merges {
			if candidate < best {
				at, best = i, candidate
			}
		}
		if best == noMerge {
			return symbols
		}
		symbols[at] = best.id()
		for i := at + 1; i < len(merges); i++ {
			symbols[i], merges[i-1] = symbols[i+1], merges[i]
		}
		symbols, merges = symbols[:len(symbols)-1], merges[:len(merges)-1]
		if at > 0 {
			merges[at-1] = table.get(symbols[at-1], symbols[at])
		}
		if at < len(merges) {
			merges[at] = table.get(symbols[at], symbols[at+1])
		}
	}
}

// mergeByHeap takes O(n log n) time. The symbols form a linked list, and the queue holds a
// rank above a position. An entry whose position has another rank by now is skipped.
func (m *merger) mergeByHeap(table *mergeTable) []int32 {
	end := int32(len(m.symbols))
	m.merges = append(m.merges, noMerge)
	m.prev, m.next, m.queue = m.prev[:0], m.next[:0], m.queue[:0]
	for i := range end {
		m.prev, m.next = append(m.prev, i-1), append(m.next, i+1)
		m.offer(i, m.merges[i])
	}
	for len(m.queue) > 0 {
		entry := m.queue.pop()
		at := int32(entry)
		if uint64(m.merges[at])>>32 != entry>>32 {
			continue
		}
		gone := m.next[at]
		left, right := m.prev[at], m.next[gone]
		m.symbols[at], m.symbols[gone] = m.merges[at].id(), noToken
		m.merges[at], m.merges[gone], m.next[at] = noMerge, noMerge, right
		if left >= 0 {
			m.offer(left, table.get(m.symbols[left], m.symbols[at]))
		}
		if right < end {
			m.prev[right] = at
			m.offer(at, table.get(m.symbols[at], m.symbols[right]))
		}
	}
	return slices.DeleteFunc(m.symbols, func(id int32) bool { return id == noToken })
}

func (m *merger) offer(at int32, candidate merge) {
	if m.merges[at] = candidate; candidate != noMerge {
		m.queue.push(uint64(candidate)>>32<<32 | uint64(at))
	}
}

// minHeap is container/heap without its allocation for each element.
type minHeap []uint64

func (h *minHeap) push(value uint64) {
	*h = append(*h, value)
	heap, i := *h, len(*h)-1
	for ; i > 0 && heap[(i-1)/2] > value; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = value
}

func (h *minHeap) pop() uint64 {
	heap, last := *h, len(*h)-1
	least, moved, i := heap[0], heap[last], 0
	for child := 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && heap[child+1] < heap[child] {
			child++
		}
		if heap[child] >= moved {
			break
		}
		heap[i] = heap[child]
	}
	heap[i], *h = moved, heap[:last]
	return least
}
