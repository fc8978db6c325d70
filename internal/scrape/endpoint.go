package scrape

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const (
	maxSeries        = 10_000 // per page
	maxNote          = 200    // bytes of a server's or a transport's message
	maxFirstFailures = 3      // failures after which a page that never answered is given up

	startTimeName = "process_start_time_seconds"
)

// An endpoint is one metrics page and what it has shown since the mark.
type endpoint struct {
	url    string
	shown  string // url without credentials
	series map[string]*series
	keep   bool
	times  []time.Time // of the pages whose readings were kept

	answered bool // ever
	pages    int  // read since the mark
	dropped  bool
	failures int
	lastErr  error
	badLines int
	resets   int
	overflow bool
	mixed    bool // several replicas answer at this address
}

type series struct {
	reading           // the latest
	total   float64   // a counter's growth
	during  Gauge     // a gauge's samples under load
	kept    []float64 // total or value, at each of the endpoint's last times

	first float64 // a counter's first value, before the mark too
	fell  bool
}

// advance moves a counter to value, and reports whether one process can have shown that. A restart
// takes a counter down once, and leaves it below all its old values, where replicas come back to theirs.
func (s *series) advance(value float64) (plausible bool) {
	falls := value < s.value
	switch {
	case falls && s.fell:
	case falls || s.fell:
		plausible = value < s.first
	default:
		plausible = true
	}
	s.total += max(value-s.value, 0)
	s.value, s.fell = value, s.fell || falls
	return plausible
}

func newEndpoint(address string, keep bool) *endpoint {
	shown, whole := "(a malformed URL)", address
	if !strings.Contains(address, "://") {
		whole = "http://" + address // or a user would be taken for the scheme, and the password shown
	}
	if u, err := url.Parse(whole); err == nil {
		u.User, u.RawQuery, u.Fragment = nil, "", ""
		shown = u.String()
	}
	return &endpoint{url: address, shown: shown, series: map[string]*series{}, keep: keep}
}

// restart keeps the counters' values, so that even a short run can show that replicas answer in turn.
func (e *endpoint) restart() {
	for _, s := range e.series {
		s.during, s.kept = Gauge{}, nil
	}
	e.pages, e.resets, e.times = 0, 0, nil
}

func (e *endpoint) take(p page, underLoad bool) {
	switch {
	case e.dropped:
	case p.err != nil:
		e.fail(p.err)
	default:
		e.badLines = max(e.badLines, p.badLines)
		e.record(p.readings, underLoad)
		if e.keep {
			e.keepReadings(p.at)
		}
	}
}

func (e *endpoint) keepReadings(at time.Time) {
	e.times = append(e.times, at)
	for _, s := range e.series {
		if s.counter {
			s.kept = append(s.kept, s.total)
		} else {
			s.kept = append(s.kept, s.value)
		}
	}
}

func (e *endpoint) fail(err error) {
	e.failures++
	e.lastErr = err
	e.dropped = !e.answered && (errors.Is(err, errNotPrometheus) || e.failures >= maxFirstFailures)
}

// record adds one page. Gauges count only if it was read under load.
func (e *endpoint) record(readings []reading, underLoad bool) {
	shown := make(map[*series]bool, len(readings))
	for _, r := range readings {
		key := r.key()
		s := e.series[key]
		if s == nil {
			if len(e.series) >= maxSeries {
				e.overflow = true
				continue
			}
			s = &series{}
			if !e.answered { // a counter that turns up later started at zero
				s.value, s.first = r.value, r.value
			}
			e.series[key] = s
		}
		switch {
		case r.counter:
			e.count(s, r.value)
		case r.name == startTimeName && r.value < s.value-1: // a restart never makes a process older
			e.mixed = true
		case underLoad:
			s.during.add(r.value)
		}
		s.reading, shown[s] = r, true
	}
	for key, s := range e.series {
		switch {
		case shown[s]:
		case s.counter && makesFigure(s.name): // a replica may lack it, or label it with its own name
			e.count(s, 0)
		case e.pages == 0:
			delete(e.series, key)
		}
		if e.pages == 0 {
			s.total = 0
		}
	}
	e.answered = true
	e.pages++
}

func (e *endpoint) count(s *series, value float64) {
	if value < s.value && e.pages > 0 {
		e.resets++
	}
	if !s.advance(value) {
		e.mixed = true
	}
}

func (e *endpoint) notes() (notes []string) {
	note := func(format string, args ...any) {
		notes = append(notes, e.shown+": "+fmt.Sprintf(format, args...))
	}
	switch {
	case e.lastErr != nil && !e.answered:
		note("no metrics: %s", e.reason())
	case e.lastErr != nil:
		note("%d of the samples failed: %s", e.failures, e.reason())
	}
	if e.badLines > 0 {
		note("skipped %d unreadable lines", e.badLines)
	}
	switch {
	case e.mixed:
		note("its counters jump back and forth, as after a restart or when replicas answer in turn, " +
			"so there are no figures: name each replica's own page with Config.MetricsURLs")
	case e.resets > 0:
		note("a counter went down, as after a restart, so its total is too low")
	}
	if e.overflow {
		note("kept only the first %d series", maxSeries)
	}
	return notes
}

// reason gives the last error as one short printable line without the URL's credentials.
func (e *endpoint) reason() string {
	text := e.lastErr.Error()
	if e.url != "" {
		text = strings.ReplaceAll(text, e.url, e.shown)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), maxNote)])
}
