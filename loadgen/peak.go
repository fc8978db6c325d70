package loadgen

import (
	"slices"
	"time"
)

const maxPendingEdges = 1 << 14

// A peakCounter finds the most requests open at one instant, from their exact starts and
// ends. Those are known only when a request ends, so it sweeps over them a while later.
type peakCounter struct {
	entered map[int]time.Duration // open requests whose start is not yet among the edges
	edges   []edge
	open    int // after the edges that were swept
	peak    int
}

// An edge is twice the time of a start or an end, plus one for a start, so that at one
// instant ends sort first.
type edge int64

func startEdge(at time.Duration) edge { return edge(at)*2 + 1 }
func endEdge(at time.Duration) edge   { return edge(at) * 2 }

func (p *peakCounter) begin(ticket int, entered time.Duration) {
	if p.entered == nil {
		p.entered = map[int]time.Duration{}
	}
	p.entered[ticket] = entered
}

func (p *peakCounter) end(ticket int, start, end time.Duration) {
	if _, pending := p.entered[ticket]; pending {
		delete(p.entered, ticket)
		p.edges = append(p.edges, startEdge(start))
	}
	p.edges = append(p.edges, endEdge(max(end, start+1)))
	if len(p.edges) >= maxPendingEdges {
		slices.Sort(p.edges)
		p.sweep(p.edges[len(p.edges)/2])
	}
}

// sweep counts the edges before the horizon. A request that was open by then and still
// is counts from when it entered the engine.
func (p *peakCounter) sweep(horizon edge) {
	for ticket, entered := range p.entered {
		if startEdge(entered) < horizon {
			delete(p.entered, ticket)
			p.edges = append(p.edges, startEdge(entered))
		}
	}
	slices.Sort(p.edges)
	swept, _ := slices.BinarySearch(p.edges, horizon)
	for _, e := range p.edges[:swept] {
		p.open += int(e&1)*2 - 1
		p.peak = max(p.peak, p.open)
	}
	p.edges = slices.Delete(p.edges, 0, swept)
}

func (p *peakCounter) result() int {
	p.sweep(1<<63 - 1)
	return p.peak
}
