package traffic

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

const (
	sampledRequests = 200_000 // about as many give the distributions, however long the log
	fittedClasses   = 16      // the log's other classes join the last
	fittedStages    = 48
	stageSessions   = 50 // on average: with fewer, a stage's rate would be mostly noise
	closeEnough     = 0.1
)

// Fitted is traffic that behaves like a log.
type Fitted struct {
	File

	// Warnings say what of the log was assumed or left out, and which figures are over 10% off.
	Warnings []loadgen.Warning

	matches []match
}

// A match is one figure, as the log has it and as the fitted traffic does.
type match struct {
	Name        string
	Log, Fitted float64
}

func (m match) off() float64 { return m.Fitted/m.Log - 1 }

// String returns the traffic file, with the matches in a comment above it.
func (f *Fitted) String() string {
	text := fmt.Sprintf("# %-20s %10s %10s\n", "How close this is", "log", "this file")
	for _, m := range f.matches {
		text += fmt.Sprintf("# %-20s %10s %10s %+6.1f%%\n", m.Name, display.Number(m.Log), display.Number(m.Fitted), 100*m.off())
	}
	return text + f.File.String()
}

// Fit reads a log or a Mooncake trace from a file, and describes its lengths, turns, think
// times, burstiness and load over time. The File holds none of the log's text, names or dates.
func Fit(ctx context.Context, source replay.Source) (*Fitted, error) {
	format := trace.Format{Columns: trace.Columns(source.Columns), TimeUnit: source.TimeUnit, BlockSize: source.BlockSize}
	log, err := trace.Read(ctx, format, source.Path)
	if err != nil {
		return nil, err
	}
	s, err := newSurvey(ctx, log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path, err)
	}
	f := &Fitted{File: File{Classes: s.classes(), Stages: s.stages(), Burstiness: s.burstiness()}}
	f.matches = s.match(f.File)
	for _, w := range log.Warnings {
		f.Warnings = append(f.Warnings, loadgen.Warning{Code: w.Code, Message: w.Message})
	}
	if split := s.conversations - log.Sessions().Len(); split > 0 {
		f.Warnings = append(f.Warnings, loadgen.Warning{Code: "sessions_split", Message: fmt.Sprintf(
			"%d of %d requests are too short to hold their session's history, and start new conversations", split, log.Requests)})
	}
	if log.BlockSize > 0 {
		f.Warnings = append(f.Warnings, loadgen.Warning{Code: "fields_ignored", Message: "prefixes that the trace's sessions share are not fitted"})
	}
	for _, m := range f.matches {
		if math.Abs(m.off()) > closeEnough {
			f.Warnings = append(f.Warnings, loadgen.Warning{Code: "poor_fit", Message: fmt.Sprintf("the %s is %+.0f%% from the log's", m.Name, 100*m.off())})
		}
	}
	return f, nil
}

// shapeOf returns a distribution with the shape of the values, whatever that is. Its median, p90
// and p99 are theirs, and each has so wide a band that a short run meets it too.
func shapeOf[T Quantity](values []T) Distribution[T] {
	slices.Sort(values)
	edges := []float64{0, 5, 15, 25, 35, 42, 58, 66, 75, 85, 94, 98, 99.5, 100}
	var items []string
	var last T
	weight := 0.0
	for i, to := range edges[1:] {
		from, sum := edges[i], 0.0
		band := values[rank(len(values), from/100) : rank(len(values), to/100)+1]
		for _, value := range band {
			sum += float64(value)
		}
		value := T(math.Round(sum / float64(len(band))))
		for _, p := range []float64{50, 90, 99} {
			if from < p && p < to {
				value = values[rank(len(values), p/100)]
			}
		}
		if think, is := any(&value).(*time.Duration); is {
			*think = think.Round(time.Millisecond)
		}
		if i > 0 && value == last {
			items = items[:len(items)-1]
		} else {
			weight = 0
		}
		last, weight = value, weight+to-from
		items = append(items, fmt.Sprint(value, ":", weight))
	}
	if len(items) == 1 {
		return Fixed(last)
	}
	d, _ := Parse[T]("choice(" + strings.Join(items, ", ") + ")") // the survey keeps values in range
	return d
}

// rank returns the place of a quantile among n sorted values.
func rank(n int, p float64) int { return int(math.Round(p * float64(n-1))) }

// match draws sessions from a file, and compares their requests with the log's.
func (s *survey) match(f File) []match {
	var in, out []int
	var starts, shares, requests float64
	for _, stage := range f.Stages {
		starts += stage.Rate * stage.Duration.Seconds()
	}
	for _, c := range f.Classes {
		shares += c.Share
	}
	random, sessions := rand.New(rand.NewPCG(1, 2)), 0.0
	for _, c := range f.Classes {
		for range int(math.Ceil(c.Share / shares * sampledRequests * float64(s.conversations) / float64(s.log.Requests))) {
			context := 0
			for range max(c.Turns.Quantile(random.Float64()), 1) {
				prompt, reply := context+c.ISL.Quantile(random.Float64()), c.OSL.Quantile(random.Float64())
				in, out, context, requests = append(in, c.SystemLen+prompt), append(out, reply), prompt+reply, requests+1
			}
			sessions++
		}
	}
	seconds := s.length().Seconds()
	matches := []match{{"request rate", float64(s.log.Requests) / seconds, starts * requests / sessions / seconds}}
	return slices.Concat(matches, matchLengths("input", s.in, in), matchLengths("output", s.out, out))
}

func matchLengths(name string, log, fitted []int) (matches []match) {
	slices.Sort(log)
	slices.Sort(fitted)
	for _, p := range []float64{0.5, 0.9, 0.99} {
		label := cmp.Or(display.OnlyIf(p == 0.5, "median"), fmt.Sprint("p", 100*p)) + " " + name
		matches = append(matches, match{label, float64(log[rank(len(log), p)]), float64(fitted[rank(len(fitted), p)])})
	}
	return matches
}
