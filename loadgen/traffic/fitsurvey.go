package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A survey is what one pass over a log finds.
type survey struct {
	log           *trace.Corpus
	origin, width time.Duration // of the windows
	lastStart     time.Duration // of a session, from the origin
	windows       []window
	conversations int
	samples       map[kind]*sample
	in, out       []int // whole prompts and replies, of the sample
}

// A window is the stretch of the log that becomes one stage.
type window struct {
	conversations      int
	gaps, sum, squares float64 // between the starts of sessions
}

// A kind of conversation becomes a class. Long ones have other lengths than short ones, which
// drawing turns and lengths apart would lose.
type kind struct {
	class int
	turns int // the most: one of turnBands
}

var turnBands = []int{1, 3, 8, math.MaxInt}

type sample struct {
	conversations            int // in the whole log
	first, later, out, turns []int
	think                    []time.Duration
}

func newSurvey(ctx context.Context, log *trace.Corpus) (*survey, error) {
	sessions := log.Sessions()
	if !log.Timed || log.Span == 0 {
		return nil, errors.New("fitting needs requests at several times: give a log, or a Mooncake trace with timestamps")
	}
	s := &survey{log: log, samples: map[kind]*sample{}}
	s.windows = make([]window, min(max(sessions.Len()/stageSessions, 1), fittedStages))
	s.origin, _ = sessions.Head(0)
	last, _ := sessions.Head(sessions.Len() - 1)
	s.lastStart = last - s.origin
	s.width = (max(log.Span, s.lastStart)/time.Duration(len(s.windows)) + time.Millisecond - 1).Truncate(time.Millisecond)
	if s.width = max(s.width, time.Millisecond); s.width > time.Duration(times.most) {
		return nil, errors.New("its times are too far apart for stages of up to 100 days: look for a stray date")
	}
	previous := s.origin
	for i := range sessions.Len() {
		rows, err := sessions.Rows(i)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		start, class := sessions.Head(i)
		if w, gap := s.window(start), (start - previous).Seconds(); i > 0 && w == s.window(previous) {
			w.gaps, w.sum, w.squares = w.gaps+1, w.sum+gap, w.squares+gap*gap
		}
		previous = start
		if slices.ContainsFunc(rows, func(row *trace.Row) bool { return row.In == 0 || row.Out == 0 }) {
			return nil, errors.New("fitting needs each row's input_length and output_length")
		}
		for len(rows) > 0 {
			turns := 1
			for turns < len(rows) && continues(rows[turns-1], rows[turns]) {
				turns++
			}
			s.add(min(class, fittedClasses-1), rows[:turns])
			rows = rows[turns:]
		}
	}
	return s, nil
}

// continues reports whether a prompt is long enough to hold the one before and most of its reply,
// as a later turn of generated traffic does. If not, another conversation starts with it.
func continues(previous, row *trace.Row) bool {
	return row.Adds || row.In > previous.In && float64(previous.In+previous.Out) <= (1+closeEnough)*float64(row.In)
}

func (s *survey) length() time.Duration { return s.width * time.Duration(len(s.windows)) }

func (s *survey) window(at time.Duration) *window {
	return &s.windows[min(max(int((at-s.origin)/s.width), 0), len(s.windows)-1)]
}

func (s *survey) add(class int, rows trace.Arrival) {
	band, _ := slices.BinarySearch(turnBands, len(rows))
	k := kind{class, turnBands[band]}
	if s.samples[k] == nil {
		s.samples[k] = new(sample)
	}
	c := s.samples[k]
	s.window(rows[0].Start).conversations++
	s.conversations++
	c.conversations++
	if c.conversations > 1 && splitmix.Mix(0, uint64(s.conversations))%uint64(s.log.Requests) >= sampledRequests {
		return
	}
	c.turns = append(c.turns, len(rows))
	context := 0
	for i, row := range rows {
		in := row.In
		if row.Adds {
			in += context
		}
		if i == 0 {
			c.first = append(c.first, in)
		} else {
			c.later = append(c.later, max(in-context, 1))
			c.think = append(c.think, min(max(row.Delay, row.Start-max(rows[i-1].End, rows[i-1].Start), 0), time.Duration(times.most)))
		}
		c.out, s.in, s.out, context = append(c.out, row.Out), append(s.in, in), append(s.out, row.Out), in+row.Out
	}
}

func (s *survey) classes() (mix Mix) {
	kinds := slices.SortedFunc(maps.Keys(s.samples), func(a, b kind) int { return cmp.Or(a.class-b.class, cmp.Compare(a.turns, b.turns)) })
	for _, k := range kinds {
		sample := s.samples[k]
		c := Class{Name: fmt.Sprint("class", k.class+1), Share: display.ThreeDigits(100 * float64(sample.conversations) / float64(s.conversations))}
		if k.turns > 1 {
			c.Name += map[int]string{3: "-short", 8: "-medium", math.MaxInt: "-long"}[k.turns]
			c.Turns, c.Think = shapeOf(sample.turns), shapeOf(sample.think)
			// One distribution serves all turns, so what first prompts have beyond later ones is a
			// system prompt. Nothing shows that sessions share it, so they hardly do.
			first, later := shapeOf(sample.first).Quantile(0.5), shapeOf(sample.later).Quantile(0.5)
			if first > 2*later {
				c.SystemLen, c.Prompts.Prefixes = first-later, unsharedPrefixes
			}
		}
		for _, in := range sample.first {
			sample.later = append(sample.later, max(in-c.SystemLen, 1))
		}
		c.ISL, c.OSL = shapeOf(sample.later), shapeOf(sample.out)
		mix = append(mix, c)
	}
	return mix
}

const unsharedPrefixes = 1 << 20

func (s *survey) stages() (stages []loadgen.Stage) {
	for _, w := range s.windows {
		rate := display.ThreeDigits(float64(w.conversations) / s.width.Seconds())
		if last := len(stages) - 1; last >= 0 && stages[last].Rate == rate && stages[last].Duration+s.width <= time.Duration(times.most) {
			stages[last].Duration += s.width
		} else {
			stages = append(stages, loadgen.Stage{Duration: s.width, Rate: rate})
		}
	}
	return stages
}

// burstiness returns the shape of the gamma distribution whose gaps vary as the log's do within
// its windows. What varies between windows is in the stages.
func (s *survey) burstiness() float64 {
	var gaps, variance float64
	for i, w := range s.windows {
		if width := min(s.width, s.lastStart-time.Duration(i)*s.width).Seconds(); w.gaps > 1 && width > 0 {
			mean := width / (w.gaps + 1)
			idle := width - w.sum // before the window's first session and after its last
			gaps, variance = gaps+w.gaps, variance+(w.squares+idle*idle)/(mean*mean)-(w.gaps+1)
		}
	}
	if gaps == 0 {
		return 0
	}
	return display.ThreeDigits(min(max(gaps/max(variance, 0), 0.001), 1000))
}
