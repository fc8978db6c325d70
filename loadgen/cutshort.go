package loadgen

import (
	"fmt"
	"slices"
	"sync"
)

// minCutPatience is how many short replies without an ending show that a server gives none.
const minCutPatience = 32

// A cutCheck fails the streams that a gateway closed in good order when the server behind it had
// gone: short ones with no finish reason and no final usage. Some servers never give either, so such
// records wait until the server has shown that it does, or until enough have that it does not.
type cutCheck struct {
	mu      sync.Mutex
	sources map[replySource]*endings
}

// A replySource is what ends its replies in one way.
type replySource struct{ url, class string }

type endings struct {
	given, never bool
	waiting      []Record
}

// admit returns the waiting records that this one settles, and whether this one has to wait.
func (c *cutCheck) admit(record *Record, patience int) (settled []Record, waits bool) {
	if !record.OK() || record.TTFT == 0 {
		return nil, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := replySource{record.URL, record.Class}
	source := c.sources[key]
	if source == nil {
		source = new(endings)
		c.sources[key] = source
	}
	switch {
	case record.FinishReason != "" || record.stream.countedOutput && !record.stream.runningUsage:
		source.given = true
		for i := range source.waiting {
			source.waiting[i].failAsCut()
		}
	case record.OutputTokens >= record.asked.output:
		return nil, false
	case source.given:
		record.failAsCut()
	case source.never || record.Warmup:
		return nil, false
	case len(source.waiting) < patience:
		source.waiting = append(source.waiting, *record)
		return nil, true
	default:
		source.never = true
	}
	settled, source.waiting = source.waiting, nil
	return settled, false
}

// rest returns the records that were still waiting when the run ended. They stay successes.
func (c *cutCheck) rest() (records []Record) {
	for _, source := range c.sources {
		records = slices.Concat(records, source.waiting)
	}
	return records
}

func (r *Record) failAsCut() {
	r.Error, r.Message = KindTruncated, fmt.Sprintf(
		"the stream ended after %d of %d tokens with no finish reason and no usage, which this server gives otherwise",
		r.OutputTokens, r.asked.output)
	r.TTFT, r.FirstAnswer, r.TPOT, r.E2EL, r.CachedTokens, r.AcceptLength = 0, 0, 0, 0, 0, 0
}

// bookLate counts records that had to wait.
func (e *engine) bookLate(records []Record) {
	for i := range records {
		e.recorder.book(&records[i])
		e.observer.offer(&records[i])
	}
}
