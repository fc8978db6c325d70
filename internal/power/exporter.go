package power

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/scrape"
)

// pollEvery is twice as often as an exporter should refresh, so that no refresh is missed.
const pollEvery = 500 * time.Millisecond

// These are the ends of metrics' names, since AMD's prefix can be set. AMD shows 0 for the gauges
// that a GPU lacks, so the first that is not 0 counts. The counters only show that a reading is fresh.
var metricNames = [...]string{
	"DCGM_FI_DEV_POWER_USAGE", "gpu_package_power", "gpu_average_package_power", "gpu_power_usage",
	"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "gpu_energy_consumed",
}

// metrics are one GPU's values, in the order of metricNames.
type metrics [len(metricNames)]float64

func (m metrics) watts() float64  { return cmp.Or(m[:4]...) }
func (m metrics) energy() float64 { return cmp.Or(m[4:]...) }

// A Page is where one DCGM or AMD exporter is read.
type Page struct {
	Name  string // with no credentials
	Fetch func(context.Context) ([]byte, error)
}

// Exporters are pages that are being polled.
type Exporters struct {
	mutex   sync.Mutex
	all     []*exporter
	polling sync.WaitGroup
	cancel  context.CancelFunc
}

type exporter struct {
	Page
	asked   bool
	err     error // the last
	latest  map[string]metrics
	samples Samples
	stale   float64 // when a reading that was seconds old was last repeated
}

// Poll reads the pages in the background until Stop is called, or ctx ends.
func Poll(ctx context.Context, pages []Page) *Exporters {
	x := new(Exporters)
	ctx, x.cancel = context.WithCancel(ctx)
	for _, page := range pages {
		e := &exporter{Page: page, samples: Samples{}}
		x.all = append(x.all, e)
		x.polling.Go(func() {
			for tick := time.Tick(pollEvery); ctx.Err() == nil; {
				gpus, err := page.read(ctx)
				x.mutex.Lock()
				if ctx.Err() == nil {
					e.take(gpus, Unix(time.Now()), err)
				}
				x.mutex.Unlock()
				select {
				case <-ctx.Done():
				case <-tick:
				}
			}
		})
	}
	return x
}

func (p Page) read(ctx context.Context) (map[string]metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, maxGap)
	defer cancel()
	body, err := p.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	gpus := map[string]metrics{}
	err = scrape.Each(body, func(name string, labels map[string]string, value float64) {
		at := slices.IndexFunc(metricNames[:], func(end string) bool { return strings.HasSuffix(name, end) })
		if at < 0 || strings.ContainsAny(labels["gpu_partition_id"], "123456789") { // the first partition has the whole GPU's
			return
		}
		gpu := p.identify(labels)
		values := gpus[gpu]
		values[at] = value
		gpus[gpu] = values
	})
	if err == nil && len(gpus) == 0 {
		err = errors.New("the page has neither DCGM_FI_DEV_POWER_USAGE nor AMD's gpu_package_power or gpu_power_usage")
	}
	return gpus, err
}

// identify leaves out the labels of pods and MIG instances, each of which repeats its GPU's value.
func (p Page) identify(labels map[string]string) string {
	where := strings.TrimSpace(cmp.Or(labels["Hostname"], labels["hostname"]) + " " + cmp.Or(labels["UUID"], labels["serial_number"]))
	return cmp.Or(labels["gpu"], labels["gpu_id"]) + " (" + cmp.Or(where, p.Name) + ")"
}

// take keeps the readings that are fresh, since an exporter repeats itself until it refreshes. A GPU's
// own watts may rightly stay the same, so without an energy counter any change on the page will do.
func (e *exporter) take(gpus map[string]metrics, at float64, err error) {
	if e.asked = true; err != nil {
		e.err = err
		return
	}
	pageMoved := !maps.Equal(gpus, e.latest)
	for gpu, now := range gpus {
		samples := e.samples[gpu]
		switch {
		case now.watts() == 0:
			e.err = errors.New("GPU " + gpu + " shows no power")
			e.samples[gpu] = samples // so that it is missed
		case len(samples) == 0 || now != e.latest[gpu] || now.energy() == 0 && pageMoved:
			e.samples[gpu] = append(samples, sample{at, now.watts()})
		case at-samples[len(samples)-1][0] > (maxGap - 2*pollEvery).Seconds():
			e.stale = at
		}
	}
	e.latest = gpus
}

func (x *Exporters) every(holds func(*exporter) bool) bool {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	return !slices.ContainsFunc(x.all, func(e *exporter) bool { return !holds(e) })
}

// Ready reports whether every page has been read once, or has failed.
func (x *Exporters) Ready() bool { return x.every(func(e *exporter) bool { return e.asked }) }

// Stop ends the polling, and waits for that.
func (x *Exporters) Stop() {
	x.cancel()
	x.polling.Wait()
}

// Read stops the polling, and returns the samples around the window. It waits a few seconds for
// those that follow its end.
func (x *Exporters) Read(ctx context.Context, w Window) Reading {
	Await(ctx, maxGap, func() bool {
		return x.every(func(e *exporter) bool { return len(e.samples) == 0 || e.samples.reaches(w.End) })
	})
	x.Stop()
	r := Reading{Samples: Samples{}}
	for _, e := range x.all {
		e.report(&r, w)
	}
	return r
}

// report adds the samples to r. If they will not do, it first names the cause, where it knows one.
func (e *exporter) report(r *Reading, w Window) {
	own, missing := Reading{Samples: Samples{}}, false
	for gpu, samples := range e.samples {
		for _, s := range samples {
			if w.near(s[0]) {
				own.add(gpu, s[0], s[1])
				r.add(gpu, s[0], s[1])
			}
		}
		missing = missing || own.Samples[gpu] == nil
	}
	if own.Joules(w, 0); len(own.Reasons) == 0 && !missing {
		return
	}
	if e.stale >= w.Start {
		r.Fail("stale_power_samples", "%s repeats its readings: make it refresh every second (dcgm-exporter -c 1000)", e.Name)
	}
	if e.err != nil || missing || len(own.Samples) == 0 {
		r.Fail("exporter_failed", "%s: %.200v", e.Name, cmp.Or(e.err, errors.New("a GPU has no fresh reading from the time of the run")))
	}
}
