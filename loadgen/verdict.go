package loadgen

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// The limits of a healthy client. docs/reference/client.md gives the reason for each.
const (
	shortStall = 25 * time.Millisecond  // a busy machine causes shorter ones now and then
	longStall  = 150 * time.Millisecond // one is enough, unless the run is a thousand times as long
	hugeStall  = time.Second            // one is always enough

	maxStalledShare   = 0.05
	maxCPUShare       = 0.9
	maxThrottledShare = 0.01
	maxStarvedShare   = 0.1
	maxIdleShare      = 0.05 // of a slot's time, spent between requests
	minPeakShare      = 0.9

	// Shares and means say little about a shorter run, or about shorter delays.
	shortestRun   = 500 * time.Millisecond
	shortestDelay = time.Millisecond
)

const (
	giveCore  = "give it a core that nothing else uses"
	giveCores = "give it more cores, or shard the run"
)

// A verdict is the client's judgement of its own part in a result.
type verdict struct {
	*Result
	scheduled bool // requests start on a schedule, and not when others end
	wanted    int  // requests that should have been open at once; zero if that is not known
}

func (e *engine) verdict(res *Result) verdict {
	v := verdict{Result: res, scheduled: e.scheduled()}
	// Warm-up requests that are still open take slots, and are no part of the peak.
	if !v.scheduled && len(e.Stages) == 0 && !e.watch.thinking.Load() && !e.plan.OwnWarmup && res.Completed >= e.streams()+e.Warmup {
		v.wanted = e.streams()
	}
	return v
}

// A finding is one way in which the client could have moved a figure.
type finding struct{ what, figures, advice string }

// warnings returns one warning at most. The rules go from causes to symptoms, and the first
// that finds something gives the advice.
func (v verdict) warnings() []Warning {
	rules := []func() *finding{v.throttled, v.starved, v.saturated, v.stalled, v.lagging, v.sentLate, v.slowToSend, v.underfilled}
	if v.Duration < shortestRun {
		rules = []func() *finding{v.stalled, v.sentLate}
	}
	var first *finding
	var facts []string
	for _, rule := range rules {
		if found := rule(); found != nil {
			if facts = append(facts, found.what); first == nil {
				first = found
			}
		}
	}
	if first == nil {
		return nil
	}
	return []Warning{{"client_bound", fmt.Sprintf(
		"the client %s, which can move %s: %s", strings.Join(facts, ", and "), first.figures, first.advice)}}
}

// lateFigures names what moves when replies are read late.
func (v verdict) lateFigures() string {
	switch {
	case v.TTFT.Count() > 0:
		return "TTFT, TPOT, ITL and throughput"
	case v.Client.Clock == "kernel":
		return "throughput"
	}
	return "E2EL and throughput"
}

func (v verdict) throttled() *finding {
	if v.Client.ThrottledShare <= maxThrottledShare {
		return nil
	}
	what := fmt.Sprintf("was stopped by its CPU quota for %.0f%% of the run", 100*v.Client.ThrottledShare)
	return &finding{what, v.lateFigures(), "raise or remove the container's CPU limit"}
}

// starved lets a client off if even its longest wait was small beside what it measured.
func (v verdict) starved() *finding {
	finest := cmp.Or(mean(v.ITL), mean(v.E2EL))
	if finest == 0 || max(v.Client.Lag.Max(), v.Client.Overshoot.Max()) < finest/10 {
		return nil
	}
	if v.Client.StarvedShare <= maxStarvedShare || v.Client.StarvedShare*v.Duration.Seconds() < shortestRun.Seconds() {
		return nil
	}
	what := fmt.Sprintf("had to compete for a core during %.0f%% of the run", 100*v.Client.StarvedShare)
	return &finding{what, v.lateFigures(), giveCore}
}

func (v verdict) saturated() *finding {
	if v.Client.CPUShare <= maxCPUShare {
		return nil
	}
	return &finding{fmt.Sprintf("used %.0f%% of the CPU that it can have", 100*v.Client.CPUShare), v.lateFigures(), giveCores}
}

// stalled looks for times when the readers stood still. The kernel's stamp on a token
// survives until the next token comes, so only a stall longer than that gap does harm.
func (v verdict) stalled() *finding {
	harmless := shortStall
	if v.Client.Clock == "kernel" {
		harmless = min(max(harmless, mean(v.ITL)), hugeStall/2)
	}
	longest := v.Client.Overshoot.Max()
	lost, _ := sumAbove(v.Client.Overshoot, harmless)
	often := lost.Seconds() > maxStalledShare*v.Duration.Seconds() && lost >= longStall
	long := longest >= longStall && lost > v.Duration/1000
	if !often && !long && longest < hugeStall {
		return nil
	}
	what := fmt.Sprintf("stood still for %v", rounded(longest))
	if lost > longest+longest/10 {
		what = fmt.Sprintf("stood still for %v in all, up to %v at a time", rounded(lost), rounded(longest))
	}
	return &finding{what, v.lateFigures(), giveCore + ", and see that nothing pauses it"}
}

// lagging looks for readers that come close to finding two tokens at once. It goes by the
// time between reads and not by ITL, which is small when a server sends events in bursts.
func (v verdict) lagging() *finding {
	reads := v.Client.Lag.Count()
	if reads == 0 || v.ITL.Count() == 0 {
		return nil
	}
	lag, between := v.Client.Lag.Quantile(0.5), v.ITL.Sum()/time.Duration(reads)
	gap := "between them"
	if between < shortestDelay { // each reply comes in one burst, so the only gap is the one before it
		between, gap = mean(v.TTFT), "before the first"
	}
	if lag < shortestDelay || lag < between/3 {
		return nil
	}
	what := fmt.Sprintf("read tokens %v after they came, with %v %s", rounded(lag), rounded(between), gap)
	return &finding{what, "TTFT and ITL", giveCores}
}

// unsentFigures names what moves when requests are sent late.
func (v verdict) unsentFigures() string {
	if v.scheduled {
		return "the pattern of arrivals, and with it TTFT"
	}
	return "throughput and concurrency"
}

func (v verdict) slowToSend() *finding {
	c, request := &v.Client, mean(v.E2EL)
	usual := mean(c.StartDelay)
	if request == 0 || usual < shortestDelay || usual.Seconds() <= maxIdleShare*(usual+request).Seconds() {
		return nil
	}
	what, advice := fmt.Sprintf("sent each request %v late, where one takes %v", rounded(usual), rounded(request)), giveCores
	dialled := 2*c.Dial.Count() > c.StartDelay.Count()+2*int64(c.PeakConcurrency) && mean(c.Dial)+mean(c.Handshake) > usual/2
	if dialled || 2*c.Redials > c.StartDelay.Count() {
		advice = "most requests needed a new connection, so turn keep-alive on in the server or proxy"
	}
	return &finding{what, v.unsentFigures(), advice}
}

func (v verdict) sentLate() *finding {
	c, request := &v.Client, mean(v.E2EL)
	worst, tolerated := c.StartDelay.Max()-c.Dial.Max()-c.Handshake.Max(), 2*longStall
	if !v.scheduled {
		tolerated = max(tolerated, request)
	}
	if request == 0 || worst <= tolerated {
		return nil
	}
	return &finding{fmt.Sprintf("was %v late for a request", rounded(worst)), v.unsentFigures(), giveCore + ", and see that nothing pauses it"}
}

func (v verdict) underfilled() *finding {
	if float64(v.Client.PeakConcurrency) >= minPeakShare*float64(v.wanted) {
		return nil
	}
	what := fmt.Sprintf("never had more than %d of %d requests open", v.Client.PeakConcurrency, v.wanted)
	return &finding{what, "every figure towards that of a lighter load", giveCores}
}

func mean(h *metrics.Histogram[time.Duration]) time.Duration { return time.Duration(h.Mean()) }

// rounded keeps about three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
