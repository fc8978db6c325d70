package wire

import (
	"sync"
	"unsafe"
)

const (
	// MaxEvent is the size limit of an event, and of a whole reply that is not streamed.
	MaxEvent = 16 << 20
	maxHead  = 64 << 10 // also a chunk's extensions, and the trailers

	// A buffer up to smallHold is recycled. Larger ones share maxHeld, so that a server which
	// sends an endless line on every stream cannot take MaxEvent for each.
	smallHold = 128 << 10
	maxHeld   = 256 << 20
)

const cacheLine = 64

// WholeLines rounds a size up so that its memory shares no cache line. What a token changes would
// otherwise lie beside what another loop's tokens change.
func WholeLines(size int) int { return (size + cacheLine - 1) / cacheLine * cacheLine }

type heldBytes struct {
	bytes []byte
	_     [cacheLine - unsafe.Sizeof([]byte{})]byte
}

var holdPool = sync.Pool{New: func() any { return &new(heldBytes).bytes }}

// A Hold keeps bytes from one read to the next. It takes memory only while it has some,
// which for most streams is never.
type Hold struct{ buf *[]byte }

// InUse reports whether h has been added to since it was last released.
func (h *Hold) InUse() bool { return h.buf != nil }

// Bytes returns what h holds, which is valid until h is released.
func (h *Hold) Bytes() []byte {
	if h.buf == nil {
		return nil
	}
	return *h.buf
}

// Keep appends p to h. If the client's large buffers have no room for it, Keep fails the request
// and reports false.
func (r *Response) Keep(h *Hold, p []byte) bool {
	if h.buf == nil {
		h.buf, _ = holdPool.Get().(*[]byte)
	}
	old := *h.buf
	if need := len(old) + len(p); need > cap(old) {
		size := max(need, min(2*cap(old), MaxEvent+maxHead), 512)
		growth := charge(size) - charge(cap(old))
		if growth > 0 && r.held.Add(growth) > maxHeld {
			r.held.Add(-growth)
			r.Fail(KindTooLarge, "the unfinished events and kept replies of all streams together are larger than 256 MiB")
			return false
		}
		*h.buf = append(make([]byte, 0, size), old...)
	}
	*h.buf = append(*h.buf, p...)
	return true
}

// Release empties h.
func (r *Response) Release(h *Hold) {
	if h.buf != nil { // this much is inlined, and is all that most events need
		r.recycle(h)
	}
}

func (r *Response) recycle(h *Hold) {
	if size := cap(*h.buf); size > smallHold {
		r.held.Add(-charge(size))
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
