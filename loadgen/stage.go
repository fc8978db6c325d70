package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/system/alarm"
)

const (
	maxStages = 256
	rampStep  = 10 * time.Millisecond // how often a ramp of concurrency moves
)

// A Stage is a stretch of a run with a rate or a concurrency of its own. With neither, nothing starts in it.
type Stage struct {
	// Name must be unique. Empty means the stage's number, from 1.
	Name        string        `json:"name"`
	Duration    time.Duration `json:"duration_ns"`
	Rate        float64       `json:"rate,omitzero"`
	Concurrency int           `json:"concurrency,omitzero"`
	// To, if set, is where the rate or the concurrency has moved by the end, in a straight line.
	To *float64 `json:"to,omitzero"`
}

func (s Stage) hasConcurrency() bool { return s.Concurrency > 0 }
func (s Stage) hasRate() bool        { return s.Concurrency == 0 }

// level returns the rate or the concurrency when that share of the stage has passed.
func (s Stage) level(share float64) float64 {
	from := s.Rate + float64(s.Concurrency)
	if s.To == nil {
		return from
	}
	return from + (*s.To-from)*share
}

// arrivalsIn returns the sessions that the rates of the stages call for.
func arrivalsIn(stages []Stage) int {
	var expected float64
	for _, s := range stages {
		if s.hasRate() {
			expected += s.level(0.5) * s.Duration.Seconds()
		}
	}
	return wholeArrivals(expected)
}

// schedule spreads so many arrivals over the stage. They are drawn at its mean rate, and then
// moved so that their density follows the ramp.
func (s Stage) schedule(count int, burstiness float64, seed rand.PCG) schedule {
	steady := gammaSchedule(float64(count)/s.Duration.Seconds(), burstiness, count, seed)
	from, to := s.level(0), s.level(1)
	return func(index int) time.Duration {
		done := min(steady(index).Seconds()/s.Duration.Seconds(), 1)
		if done == 0 {
			return 0
		}
		// This is the root of a quadratic, in a form that also holds when from equals to.
		passed := done * (from + to) / (from + math.Sqrt(from*from+done*(to*to-from*from)))
		return min(seconds(passed*s.Duration.Seconds()), s.Duration-1)
	}
}

func (c Config) withStageDefaults() Config {
	if len(c.Stages) == 0 {
		return c
	}
	c.Stages = slices.Clone(c.Stages)
	var total time.Duration
	var peak float64
	for i, s := range c.Stages {
		c.Stages[i].Name = cmp.Or(s.Name, strconv.Itoa(i+1))
		total, peak = total+s.Duration, max(peak, s.level(0), s.level(1))
	}
	c.Duration = min(cmp.Or(c.Duration, total), total)
	if !slices.ContainsFunc(c.Stages, Stage.hasRate) {
		c.Concurrency = min(cmp.Or(c.Concurrency, noLimit), int(math.Round(peak)))
	}
	return c
}

func (c Config) validateStages() error {
	const longest, highest = 100 * 24 * time.Hour, math.MaxInt32
	switch {
	case len(c.Stages) == 0:
		return nil
	case len(c.Stages) > maxStages:
		return fmt.Errorf("there are %d stages, and the limit is %d", len(c.Stages), maxStages)
	case c.Rate > 0:
		return errors.New("the stages have their own rates: give them, or Config.Rate")
	}
	names := map[string]bool{}
	for i, s := range c.Stages {
		name := cmp.Or(s.Name, strconv.Itoa(i+1))
		switch {
		case names[name]:
			return fmt.Errorf("two stages are called %q", name)
		case s.Duration <= 0 || s.Duration > longest:
			return fmt.Errorf("stage %q needs a duration above 0, of 100 days at most", name)
		case s.Rate != 0 && s.Concurrency != 0:
			return fmt.Errorf("stage %q has both a rate and a concurrency: give one", name)
		case !(min(s.level(0), s.level(1)) >= 0 && max(s.level(0), s.level(1)) <= highest):
			return fmt.Errorf("stage %q needs a load from 0 to %d", name, highest)
		}
		names[name] = true
	}
	if arrivalsIn(c.Stages) == 0 && !slices.ContainsFunc(c.Stages, Stage.hasConcurrency) {
		return errors.New("the stages' rates and durations add up to no request")
	}
	return nil
}

// stageSlots returns how many sessions this shard may have open when that share of a stage has passed.
func (j *job) stageSlots(s Stage, share float64) int {
	limit := cmp.Or(j.Concurrency, noLimit)
	if s.hasConcurrency() {
		limit = min(limit, int(math.Round(s.level(share))))
	}
	if limit == noLimit {
		return noLimit
	}
	return j.Shard.share(limit)
}

// dispatchStages plays the stages in turn, up to this shard's session end-1, and returns their phases.
func (e *engine) dispatchStages(ctx context.Context, clock *alarm.Clock, end int) (phases []*phase) {
	origin, next := e.origin, 0
	for i, s := range e.Stages {
		p := &phase{origin: origin, open: e.admitting, length: s.Duration, first: next, next: next, end: end}
		if s.hasRate() {
			e.scheduleStage(p, i)
		}
		if p.next < end && clock.WaitUntil(origin) {
			e.dispatchStage(ctx, clock, p, s)
		}
		phases, origin, next = append(phases, p), origin.Add(s.Duration), p.next
		if s.hasRate() {
			next = p.end
		}
	}
	return phases
}

// scheduleStage gives a phase this shard's part of a stage's arrivals. Arrivals are numbered over
// all stages and shards; sessions have the same numbers until a stage of concurrency has added some.
func (e *engine) scheduleStage(p *phase, stage int) {
	before, after := arrivalsIn(e.Stages[:stage]), arrivalsIn(e.Stages[:stage+1])
	arrival := e.Stages[stage].schedule(after-before, e.Burstiness, *rand.NewPCG(uint64(e.Seed), 'm'+uint64(stage)<<8))
	offset := e.Shard.nth(e.Shard.share(before)) - before - e.Shard.nth(p.first)
	p.arrival = func(index int) time.Duration { return arrival(index + offset) }
	p.end = min(p.end, p.first+e.Shard.share(after)-e.Shard.share(before))
}

func (e *engine) dispatchStage(ctx context.Context, clock *alarm.Clock, p *phase, s Stage) {
	e.slots.resize(e.stageSlots(s, 0), p.origin)
	if s.hasRate() {
		e.dispatch(ctx, clock, p)
		return
	}
	var ramp sync.WaitGroup
	defer ramp.Wait()
	open, end := context.WithDeadline(p.open, p.origin.Add(s.Duration))
	defer end()
	ramp.Go(func() {
		for s.To != nil && open.Err() == nil {
			time.Sleep(rampStep)
			passed := min(time.Since(p.origin).Seconds()/s.Duration.Seconds(), 1)
			e.slots.resize(e.stageSlots(s, passed), time.Now())
		}
	})
	p.open = open
	e.dispatch(ctx, clock, p)
}
