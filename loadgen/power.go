package loadgen

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/power"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// Power is what the GPUs drew while the run was measured, idle power included. [Result.Figure]
// gives the watts and the joules per token. A fault here never makes the run invalid.
type Power struct {
	// Reasons are codes, such as "sampling_gap_exceeded". If there are any, there are no figures.
	Reasons []string `json:"reasons"`
	Notes   []string `json:"notes"` // for people, one for each reason

	GPUs   int     `json:"observed_gpu_count"`
	Joules float64 `json:"total_gpu_energy_j"` // of all GPUs

	samples power.Samples // of a shard, since the window of the whole run is known only to Merge
}

// aboutExporters rewords the errors that were written for the server's own pages.
var aboutExporters = strings.NewReplacer("the server's URL", "its URL", " with Config.MetricsURLs", "")

// startMeter returns once there is a first sample, or it is clear that none will come.
func (j *job) startMeter(ctx context.Context) (finish func(*Result), stop func()) {
	var meter interface {
		Ready() bool
		Read(context.Context, power.Window) power.Reading
	}
	stop = func() {}
	switch {
	case j.PowerLog != "":
		meter = power.FollowLog(j.PowerLog)
	case len(j.PowerURLs) > 0:
		exporters := power.Poll(ctx, j.powerPages())
		meter, stop = exporters, exporters.Stop
	default:
		return func(*Result) {}, stop
	}
	patience := 3 * time.Second
	if !j.StartAt.IsZero() { // a broken meter must not make the run late
		patience = min(patience, (time.Until(j.StartAt)-reconnectLead)/4)
	}
	power.Await(ctx, patience, meter.Ready)
	return func(res *Result) {
		reading := meter.Read(ctx, res.powerWindow())
		for i, note := range reading.Notes {
			reading.Notes[i] = j.server.secrets.Hide(aboutExporters.Replace(note))
		}
		res.setPower(reading)
	}, stop
}

func (j *job) powerPages() (pages []power.Page) {
	for _, text := range j.PowerURLs {
		address, err := parseURL(text, false)
		if err != nil {
			pages = append(pages, power.Page{Name: "an exporter", Fetch: func(context.Context) ([]byte, error) { return nil, err }})
			continue
		}
		if address.Path == "" || address.Path == "/" {
			address.Path = "/metrics"
		}
		fetch := func(ctx context.Context) ([]byte, error) { return j.fetchPage(ctx, address.String()) }
		pages = append(pages, power.Page{Name: address.Host + address.Path, Fetch: fetch})
	}
	return pages
}

func (r *Result) powerWindow() power.Window {
	return power.Window{Start: power.Unix(r.Start), End: power.Unix(r.Start.Add(r.Duration))}
}

func (r *Result) setPower(reading power.Reading) {
	joules := reading.Joules(r.powerWindow(), r.Settings.GPUs)
	switch {
	case r.Completed == 0:
		reading.Fail("invalid_successful_query_count", "no request was completed")
	case r.InputTokens == 0:
		reading.Fail("invalid_input_token_count", "no input tokens were counted")
	case r.OutputTokens == 0 && !r.Batched():
		reading.Fail("invalid_output_token_count", "no output tokens were counted")
	}
	r.Power = &Power{Reasons: reading.Reasons, Notes: reading.Notes, GPUs: len(reading.Samples)}
	if len(reading.Reasons) == 0 {
		r.Power.Joules = joules
		if r.Settings.Shard.Count > 0 {
			r.Power.samples = reading.Samples
		}
	}
}

// mergePower pools the shards' samples, which are of the same GPUs, and counts each moment once.
func (r *Result) mergePower(shards []*Result) {
	pooled, faults := power.Reading{Samples: power.Samples{}}, power.Reading{}
	metered := slices.DeleteFunc(slices.Clone(shards), func(shard *Result) bool { return shard.Power == nil })
	for _, shard := range metered {
		for gpu, samples := range shard.Power.samples {
			if len(samples) > 0 {
				pooled.Samples[gpu] = append(pooled.Samples[gpu], samples...)
			}
		}
		for i := range min(len(shard.Power.Reasons), len(shard.Power.Notes)) {
			faults.Fail(shard.Power.Reasons[i], "shard %v: %s", shard.Settings.Shard, shard.Power.Notes[i])
		}
	}
	if len(metered) == 0 {
		return
	}
	// One shard's fault matters only if the others' samples do not cover the run.
	if r.setPower(pooled); len(r.Power.Reasons) > 0 {
		faults.Samples = pooled.Samples
		r.setPower(faults)
	}
}

func (r *Result) hasPower() bool { return r.Power != nil && len(r.Power.Reasons) == 0 }

func (r *Result) powerSeconds() float64 { return r.powerWindow().End - r.powerWindow().Start }

func (r *Result) joulesOver(divisor float64) (float64, bool) {
	if !r.hasPower() {
		return 0, false
	}
	return ratio(r.Power.Joules, divisor)
}

func (r *Result) wattsPerGPU() (float64, bool) {
	if !r.hasPower() {
		return 0, false
	}
	return r.joulesOver(r.powerSeconds() * float64(r.Power.GPUs))
}

// joulesPer is unknown for a shard, which saw only a part of what the GPUs served.
func (r *Result) joulesPer(count int64) (float64, bool) {
	joules, ok := r.joulesOver(float64(count))
	return joules, ok && r.Settings.Shard.Count <= 1
}

// energy returns the parts of the summary's row.
func energy(res *Result) (parts []string) {
	if res.Power == nil {
		return nil
	}
	if !res.hasPower() {
		return []string{display.Printable("no figure: " + strings.Join(res.Power.Notes[:min(len(res.Power.Notes), 2)], "; "))}
	}
	watts, _ := res.wattsPerGPU()
	parts = append(parts, display.Number(watts)+" W per GPU on "+display.Plural(res.Power.GPUs, "GPU"))
	total, hasTotal := res.Figure("joules_per_total_token")
	output, hasOutput := res.Figure("joules_per_output_token")
	return append(parts, display.OnlyIf(hasTotal, display.Joules(total)+" J per token"),
		display.OnlyIf(hasOutput, display.Joules(output)+" J per output token"))
}

// savedPower is "loadgen.power". Its figures are written, and only the energy is read back.
type savedPower struct {
	Power
	Samples power.Samples `json:"samples"`
	written jsontext.Object
}

func (s *savedPower) MarshalJSON() ([]byte, error) { return json.Marshal(s.written) }

func (s *savedPower) power() *Power {
	s.samples = s.Samples
	return &s.Power
}

func (r *Result) savedPower() *savedPower {
	if r.Power == nil {
		return nil
	}
	var o jsontext.Object
	o.Set("power_metric_schema_version", power.SchemaVersion)
	o.Set("power_valid", 1-min(len(r.Power.Reasons), 1))
	o.Set("reasons", append([]string{}, r.Power.Reasons...))
	o.Set("notes", append([]string{}, r.Power.Notes...))
	o.Set("observed_gpu_count", r.Power.GPUs)
	r.addFigures(&o, power.FigureNames...)
	if r.Power.samples != nil {
		o.Set("samples", r.Power.samples)
	}
	return &savedPower{written: o}
}
