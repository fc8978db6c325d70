package sweep

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func TestABurstIsNoEvidenceForARate(t *testing.T) {
	for _, c := range []struct {
		requests        int
		duration, reply time.Duration
		evidence        bool
	}{
		{4, 0, 9 * time.Millisecond, true},
		{4, 0, 11 * time.Millisecond, false},
		{4, time.Hour, time.Second, false},
		{0, 150 * time.Millisecond, 70 * time.Millisecond, true},
		{1000, 150 * time.Millisecond, 80 * time.Millisecond, false},
	} {
		b := newBench(t)
		b.cfg.Requests, b.cfg.Duration, b.reply, b.opts.SLO = c.requests, c.duration, c.reply, "p50_ttft<=1h"
		b.tamper = func(res *loadgen.Result) error {
			res.Warnings, res.Timeline = []loadgen.Warning{{Code: "simulated"}}, loadgen.Timeline{} // a busy machine must not pass for a backlog
			return nil
		}
		for range 2 { // and from the folder
			answer, err := Search(t.Context(), b.rates(200))
			passed := err == nil && answer.Complete && strings.Contains(answer.Text(), "The verdict at rate 200 is unclear")
			refused := answer.BestRate == nil && strings.Contains(fmt.Sprint(err), "too short a run")
			if passed != c.evidence || refused == c.evidence || len(b.runs) != 1 {
				t.Errorf("%+v: after %d runs, %v\n%s", c, len(b.runs), err, answer.Text())
			}
		}
	}
}

func TestAFewRequestsThatQueuedForMuchOfTheRunAreNoPass(t *testing.T) {
	for _, c := range []struct {
		cause loadgen.Cause
		ttft  time.Duration
		met   bool
	}{{"queueing", 2 * time.Second, false}, {"queueing", time.Second / 2, true}, {"cache_misses", 2 * time.Second, true}} {
		res := &loadgen.Result{Start: time.Unix(0, 0), Completed: 30, Diagnosis: []loadgen.Diagnosis{{Cause: c.cause}}}
		res.TTFT, res.Timeline.SteadyTo = lasting(c.ttft), time.Unix(10, 0)
		if v := backlogVerdict(res, 0); v.met != c.met || v.clear {
			t.Errorf("%+v: %+v", c, v)
		}
	}
}

func TestAClassWithNoRequestIsNoMiss(t *testing.T) {
	for _, slo := range []string{"p50_ttft<=1h", "output_throughput>=1"} {
		b := newBench(t)
		prompts := loadgen.Synthetic{ISL: 4, OSL: 2}
		b.cfg.Workload = traffic.Mix{{Name: "usual", Share: 999, Prompts: prompts}, {Name: "rare", Share: 1, Prompts: prompts, SLO: slo}}
		b.tamper = func(res *loadgen.Result) error {
			res.Diagnosis = nil
			return nil
		}
		for _, cfg := range []Config{b.grid(1, 4), b.rates(200, 400)} {
			answer, err := Search(t.Context(), cfg)
			if !strings.Contains(fmt.Sprint(err), "class rare had no request") || len(answer.Trials) > 0 {
				t.Errorf("%s: %v\n%s", slo, err, answer.Text())
			}
		}
		b.opts.SLO = "p50_ttft<=1ns" // a real miss stands
		if answer, err := Search(t.Context(), b.grid(1, 4)); err != nil || answer.LimitedBy != b.opts.SLO {
			t.Errorf("%s: %v\n%s", slo, err, answer.Text())
		}
	}
}

func TestASearchExcusesTheOverflowsThatARunDoes(t *testing.T) {
	for _, c := range []struct {
		allowed bool
		others  int
	}{{true, 0}, {true, 1}, {false, 0}} {
		b := newBench(t)
		b.opts.SLO = "p50_ttft<=1h"
		b.tamper = func(res *loadgen.Result) error {
			res.Settings.AllowOverflow, res.Failed = c.allowed, 2+c.others
			res.Errors = map[loadgen.ErrorKind]loadgen.ErrorCount{loadgen.KindContextOverflow: {Count: 2}}
			return nil
		}
		for _, cfg := range []Config{b.grid(2), b.rates(200)} {
			answer, err := Search(t.Context(), cfg)
			if excused := c.allowed && c.others == 0; err != nil || answer.Trials[0].Met != excused || !excused && answer.LimitedBy != limitFailures {
				t.Errorf("%+v: %v\n%s", c, err, answer.Text())
			}
		}
	}
}

func TestAFloorOnThroughputSendsASearchUpward(t *testing.T) {
	for _, c := range []struct {
		floor, collapse int
		best            string
		limit           string
	}{
		{2000, 99, "30", limitFailures},
		{100, 99, "30", limitFailures},
		{500, 20, "20", "output_throughput>=500"},
		{4000, 99, "none", "output_throughput>=4000"},
	} {
		b := newBench(t)
		b.opts.SLO, b.cfg.Requests = fmt.Sprintf("output_throughput>=%d", c.floor), 1
		b.tamper = func(res *loadgen.Result) error { // 100 tokens a second for each stream, and failures above 30
			streams := res.Settings.Concurrency
			res.Duration, res.OutputTokens = time.Second, int64(100*streams)
			if streams > c.collapse {
				res.OutputTokens = 1
			}
			if streams > 30 {
				res.Failed = 1
			}
			return nil
		}
		answer, err := Search(t.Context(), b.grid(1, 64))
		best := "none"
		if answer.Best != nil {
			best = fmt.Sprint(*answer.Best)
		}
		if err != nil || best != c.best || answer.LimitedBy != c.limit {
			t.Errorf("%+v: %s, limited by %s: %v\n%s", c, best, answer.LimitedBy, err, answer.Text())
		}
	}
}
