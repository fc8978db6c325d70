package wire

import (
	"sync"
	"sync/atomic"
)

const (
	maxEvent = 16 << 20 // also a whole reply that is not streamed
	maxHead  = 64 << 10 // also a chunk's extensions, and the trailers

	// A buffer up to smallHold is recycled. Larger ones share maxHeld, so that a server which
	// sends an endless line on every stream cannot take maxEvent for each.
	smallHold = 128 << 10
	maxHeld   = 256 << 20
)

var holdPool = sync.Pool{New: func() any { return new([]byte) }}

// A hold keeps bytes from one read to the next. It takes memory only while it has some,
// which for most streams is never.
type hold struct{ buf *[]byte }

func (h *hold) bytes() []byte {
	if h.buf == nil {
		return nil
	}
	return *h.buf
}

// add appends p, and reports false if the client's large buffers, whose total size is in
// held, have no room for it.
func (h *hold) add(p []byte, held *atomic.Int64) bool {
	if h.buf == nil {
		h.buf, _ = holdPool.Get().(*[]byte)
	}
	old := *h.buf
	if need := len(old) + len(p); need > cap(old) {
		size := max(need, min(2*cap(old), maxEvent+maxHead), 512)
		if growth := charge(size) - charge(cap(old)); held.Add(growth) > maxHeld && growth > 0 {
			held.Add(-growth)
			return false
		}
		*h.buf = append(make([]byte, 0, size), old...)
	}
	*h.buf = append(*h.buf, p...)
	return true
}

func (h *hold) release(held *atomic.Int64) {
	if h.buf == nil {
		return
	}
	if size := cap(*h.buf); size > smallHold {
		held.Add(-charge(size))
	} else {
		*h.buf = (*h.buf)[:0]
		holdPool.Put(h.buf)
	}
	h.buf = nil
}

func charge(size int) int64 {
	if size <= smallHold {
		return 0
	}
	return int64(size)
}
