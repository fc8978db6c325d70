package wire

// A queue holds connections, first in, first out.
type queue struct {
	conns []*polledConn
	head  int
}

func (q *queue) len() int { return len(q.conns) - q.head }

func (q *queue) push(c *polledConn) { q.conns = append(q.conns, c) }

func (q *queue) pop() *polledConn {
	c := q.conns[q.head]
	if q.head++; q.head > q.len() { // most of the slice is spent
		n := copy(q.conns, q.conns[q.head:])
		clear(q.conns[n:])
		q.conns, q.head = q.conns[:n], 0
	}
	return c
}
