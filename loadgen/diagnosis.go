package loadgen

import "github.com/goloadgen/go-loadgen/internal/text/display"

// A Cause is a reason why a server was slow.
type Cause string

// A diagnosis names one of these causes.
const (
	CauseQueueing            Cause = "queueing"             // requests wait for a place in the batch
	CausePrefillInterference Cause = "prefill_interference" // others' prompts stall decoding
	CauseKVPressure          Cause = "kv_pressure"          // the KV cache is full, or requests are preempted
	CauseCacheMisses         Cause = "cache_misses"         // prefix hits are well below the ideal
	CauseImbalance           Cause = "imbalance"            // one URL or worker is slower or busier than the rest
	CauseOutsideTheEngine    Cause = "outside_the_engine"   // the client's TTFT is well above the server's own
	CauseOutage              Cause = "outage"               // for a stretch, nothing arrived or everything failed
)

// A Diagnosis is a cause that a run has evidence of. Programs match on Cause; the rest is for people.
type Diagnosis struct {
	Cause    Cause  `json:"cause"`
	Evidence string `json:"evidence"` // the figures that show it
	Advice   string `json:"advice"`   // what to try, in the server's own flags where it is known
}

// String returns the cause, with the evidence and the advice on indented lines below it.
func (d Diagnosis) String() string {
	return display.Printable(string(d.Cause)) + display.Indented("Seen: "+d.Evidence) + display.Indented("Try: "+d.Advice)
}
