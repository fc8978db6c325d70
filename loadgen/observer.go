package loadgen

import (
	"fmt"
	"sync"
)

// maxUnobserved bounds an observer's queue, which takes memory only as it fills.
const maxUnobserved = 1 << 18

// An observer gives records to a function from one goroutine, so that a slow one never slows the load.
type observer struct {
	onRecord func(Record) // nil if nobody is watching
	running  sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	queue   []Record
	lost    int
	patient bool // a full queue holds the sender up, and loses nothing
	stopped bool
}

func startObserver(onRecord func(Record)) *observer {
	o := &observer{onRecord: onRecord}
	o.changed.L = &o.mu
	if onRecord != nil {
		o.running.Go(o.deliver)
	}
	return o
}

func (o *observer) offer(record *Record) {
	if o.onRecord == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.patient && len(o.queue) == maxUnobserved {
		o.changed.Wait()
	}
	if len(o.queue) == maxUnobserved {
		o.lost++
		return
	}
	o.queue = append(o.queue, *record)
	o.changed.Broadcast()
}

func (o *observer) deliver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 || !o.stopped {
		if len(o.queue) == 0 {
			o.changed.Wait()
			continue
		}
		record := o.queue[0]
		o.mu.Unlock()
		o.onRecord(record)
		o.mu.Lock()
		o.queue = o.queue[1:]
		o.changed.Broadcast()
	}
}

// catchUp returns when every record so far has been delivered.
func (o *observer) catchUp() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		o.changed.Wait()
	}
}

func (o *observer) waitWhenFull() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.patient = true
}

// stop returns when the queue has been delivered.
func (o *observer) stop() {
	o.mu.Lock()
	o.stopped = true
	o.changed.Broadcast()
	o.mu.Unlock()
	o.running.Wait()
}

// warnings is called after the last offer.
func (o *observer) warnings() []Warning {
	if o.lost == 0 {
		return nil
	}
	return []Warning{{"records_lost", fmt.Sprintf(
		"%d records were left out because Config.OnRecord took them too slowly; the figures count them all", o.lost)}}
}
