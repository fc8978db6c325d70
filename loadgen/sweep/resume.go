package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// pointSettings are what was asked of a point. They are saved in its result, whose own settings
// are known only once there is a server and a prepared workload.
type pointSettings struct {
	Asked json.RawMessage `json:"asked"`
	Serve string          `json:"serve,omitzero"` // a digest: the command may hold a secret
}

// freeSettings may differ between a saved point and the sweep that reuses it.
var freeSettings = []string{
	"url", "other_urls", "salt", "proxy", "header_names", "timeout_ns", "idle_timeout_ns", "max_error_rate", "strict", "model",
	"gpu_price",
}

func (r *runner) pointSettings(ctx context.Context, p Point) (pointSettings, error) {
	identity, err := r.digests.identity(ctx, p.Config.Workload)
	if err != nil {
		return pointSettings{}, err
	}
	cfg := p.Config // it is checked and given its defaults with no server and no real workload
	cfg.Model, cfg.Workload = cmp.Or(cfg.Model, "unknown"), settingsOnly(identity)
	settings, err := loadgen.Describe(ctx, cfg)
	if err != nil {
		return pointSettings{}, err
	}
	encoded, err := json.Marshal(settings)
	if err != nil {
		return pointSettings{}, err
	}
	var saved pointSettings
	if r.Serve != "" {
		saved.Serve = digest(r.Serve)
	}
	saved.Asked, err = jsontext.Edit(encoded, nil, freeSettings...)
	return saved, err
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// A mismatch is a valid result that is not what its point asks for.
type mismatch struct {
	name        string
	differences []string
}

// resume returns the outcomes that the folder already has, by name.
func (r *runner) resume(ctx context.Context, points []Point) (map[string]Outcome, error) {
	saved := map[string]Outcome{}
	var mismatches []mismatch
	otherCommand := 0
	for _, p := range points {
		want, err := r.pointSettings(ctx, p)
		if err != nil {
			return nil, err
		}
		res, err := r.usable(p)
		if err != nil {
			return nil, err
		}
		if res == nil {
			continue
		}
		if r.server == nil && len(r.reused)+len(mismatches) == 0 {
			r.seen = askServer(ctx, p.Config)
		}
		outcome := Outcome{Point: p, Result: res}
		differences := append(want.differences(outcome), r.seen.differences(outcome)...)
		if res.Settings.GPUs == 0 { // it was unknown, and may be told now
			differences = slices.DeleteFunc(differences, func(d string) bool { return strings.HasPrefix(d, "gpus: ") })
		}
		if len(differences) == 0 && !gjson.GetBytes(want.Asked, "workload").Exists() {
			differences, err = workloadDifferences(ctx, outcome)
		}
		if err != nil {
			return nil, err
		}
		if len(differences) > 0 {
			mismatches = append(mismatches, mismatch{p.Name, differences})
			continue
		}
		if gjson.GetBytes(res.Findings, "sweep.serve").String() != want.Serve {
			otherCommand++
		}
		r.checkDataset(ctx, outcome)
		if err := errors.Join(r.reprice(outcome, want), r.folder.saveAggregate(p, res)); err != nil {
			return nil, err
		}
		saved[p.Name], r.reused = outcome, append(r.reused, outcome)
	}
	if len(mismatches) > 0 && !r.Overwrite {
		return nil, r.conflict(mismatches, ", or measure those points again with Config.Overwrite")
	}
	if otherCommand > 0 {
		r.Log(fmt.Sprintf("warning: Config.Serve was different for %d of the saved points, which are kept; "+
			"if the server differs, use another Config.Dir", otherCommand))
	}
	return saved, nil
}

// checkDataset warns, once, if a saved point's requests are not those that its dataset gives now.
// The file is the same, but the first release sent a row's recorded answer, and not its other fields.
func (r *runner) checkDataset(ctx context.Context, o Outcome) {
	dataset, ok := o.Config.Workload.(loadgen.Dataset)
	was := o.Result.Settings
	saved := gjson.GetBytes(was.Workload, "sha256").Str
	if !ok || saved == "" || r.explained[saved] {
		return
	}
	r.explained[saved] = true
	cfg := loadgen.Config{Model: was.Model, API: was.API, Requests: 1, Workload: loadgen.Dataset{Path: dataset.Path}}
	if cfg.API == loadgen.Completions && gjson.GetBytes(was.Workload, "chat_template").Bool() {
		cfg.API = loadgen.Chat // which reads the rows alike, and needs no tokenizer
	}
	now, err := loadgen.Describe(ctx, cfg) // measuring a point will report an error
	if err == nil && gjson.GetBytes(now.Workload, "sha256").Str != saved {
		r.Log(fmt.Sprintf("warning: saved points, such as %s, are not the work that %s gives now: an earlier loadgen read its rows "+
			"in another way, and sent any recorded answer as part of the prompt. They are kept, but are not comparable with "+
			"points measured now: to measure them all alike, use another Config.Dir", o.Name, display.Printable(dataset.Path)))
	}
}

// reprice gives a saved point the GPUs and the price that are asked for now, which no measurement depends on.
func (r *runner) reprice(o Outcome, want pointSettings) error {
	saved := &o.Result.Settings
	if saved.GPUs == o.Config.GPUs && saved.GPUPrice == o.Config.GPUPrice {
		return nil
	}
	saved.GPUs, saved.GPUPrice = o.Config.GPUs, o.Config.GPUPrice
	if power := o.Result.Power; power != nil && len(power.Reasons) == 0 && saved.GPUs > 0 && power.GPUs != saved.GPUs {
		power.Reasons = []string{"expected_gpu_count_mismatch"}
		power.Notes = []string{fmt.Sprintf("the samples are of %d GPUs, and the deployment has %d", power.GPUs, saved.GPUs)}
	}
	want.Serve = gjson.GetBytes(o.Result.Findings, "sweep.serve").String()
	return r.folder.amend(o, "sweep", want)
}

// usable returns the point's saved result if it is valid, also by today's standard.
func (r *runner) usable(p Point) (*loadgen.Result, error) {
	res, err := r.folder.read(p)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, errors.ErrUnsupported):
		return nil, err // a newer loadgen's, which may well be valid
	case err != nil:
		r.Log(fmt.Sprintf("warning: %v; the point will be measured again", err))
		return nil, nil
	}
	r.backlog = r.backlog || !res.Valid() && res.Cancelled > 0 // it may have been interrupted a moment ago
	errorRate, _ := res.Figure("error_rate")
	warned := slices.ContainsFunc(res.Warnings, func(w loadgen.Warning) bool { return w.Code != "simulated" && w.Code != "few_samples" })
	stricter := p.Config.MaxErrorRate < res.Settings.MaxErrorRate && errorRate > p.Config.MaxErrorRate
	if !res.Valid() || stricter || cutShort(p, res) || p.Config.Strict && warned {
		return nil, nil
	}
	return res, nil
}

// differences names what was asked of a saved point and is not asked now.
func (s pointSettings) differences(saved Outcome) []string {
	asked := gjson.GetBytes(saved.Result.Findings, "sweep.asked")
	if !asked.IsObject() {
		return []string{"it was not written by a sweep"}
	}
	differences := jsontext.Diff(json.RawMessage(asked.Raw), s.Asked)
	if model := saved.Config.Model; model != "" && model != saved.Result.Settings.Model {
		differences = append(differences, fmt.Sprintf("model: %q, not %q", saved.Result.Settings.Model, model))
	}
	server, _ := loadgen.NewServer(saved.Config) // the Config has been checked
	labels := func(all map[string]string) map[string]any {
		own := map[string]string{}
		for key, value := range all {
			if !slices.Contains(saved.IgnoreLabels, key) {
				own[server.Redact(key)] = server.Redact(value)
			}
		}
		return map[string]any{"labels": own}
	}
	return append(differences, jsontext.Diff(labels(saved.Result.Labels), labels(saved.Config.Labels))...)
}

func (r *runner) conflict(mismatches []mismatch, otherWayOut string) error {
	const most = 3
	var text strings.Builder
	for _, m := range mismatches[:min(len(mismatches), most)] {
		fmt.Fprintf(&text, "\n  %s.json\n    %s", m.name, strings.Join(m.differences, "\n    "))
	}
	if len(mismatches) > most {
		fmt.Fprintf(&text, "\n  and %d more", len(mismatches)-most)
	}
	return fmt.Errorf("%s has points that were saved with other settings:%s\nGive another Config.Dir%s",
		r.Dir, &text, otherWayOut)
}
