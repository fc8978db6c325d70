package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// An order is what was asked of a point. It is saved in the result, which cannot stand in
// for it: a result's settings are known only once there is a server and a prepared workload.
type order struct {
	Asked json.RawMessage `json:"asked"`
	Serve string          `json:"serve,omitzero"` // a digest: the command may hold a secret
}

// freeSettings may differ between a saved point and the command that reuses it.
var freeSettings = []string{
	"url", "salt", "proxy", "header_names", "timeout_ns", "idle_timeout_ns", "max_error_rate", "strict", "model",
}

func (s *Sweep) order(ctx context.Context, p Point) (order, error) {
	settings, err := describe(ctx, p)
	if err != nil {
		return order{}, err
	}
	var asked map[string]json.RawMessage
	if err := convert(settings, &asked); err != nil {
		return order{}, err
	}
	for _, name := range freeSettings {
		delete(asked, name)
	}
	var o order
	if s.opts.Serve != "" {
		o.Serve = digest(s.opts.Serve)
	}
	o.Asked, err = json.Marshal(asked)
	return o, err
}

// describe checks a point's Config and fills in its defaults, without a server or a workload.
func describe(ctx context.Context, p Point) (loadgen.Settings, error) {
	cfg := p.Config
	cfg.Model, cfg.Workload = cmp.Or(cfg.Model, "unknown"), standIn(p.Work)
	return loadgen.Describe(ctx, cfg)
}

// A standIn is a workload that has settings and sends nothing.
type standIn map[string]any

func (w standIn) Prepare(context.Context, loadgen.Setup) (loadgen.Plan, error) {
	settings, err := json.Marshal(w)
	return loadgen.Plan{Settings: settings, Script: func(context.Context, *loadgen.Session) error { return nil }}, err
}

func convert(from, to any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, to)
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// A mismatch is a valid result that is not what its point asks for.
type mismatch struct {
	name        string
	differences []string
}

// resume returns the outcomes that the folder already has, by name.
func (s *Sweep) resume(ctx context.Context, points []Point) (map[string]Outcome, error) {
	saved := map[string]Outcome{}
	var mismatches []mismatch
	otherCommand := 0
	for _, p := range points {
		want, err := s.order(ctx, p)
		if err != nil {
			return nil, err
		}
		res, err := s.usable(p)
		if err != nil {
			return nil, err
		}
		if res == nil {
			continue
		}
		if s.server == nil && len(s.reused)+len(mismatches) == 0 {
			s.seen = identify(ctx, p)
		}
		outcome := Outcome{Point: p, Result: res}
		if differences := append(want.differences(outcome), s.seen.differences(outcome)...); len(differences) > 0 {
			mismatches = append(mismatches, mismatch{p.Name, differences})
			continue
		}
		if gjson.GetBytes(res.Findings, "sweep.serve").String() != want.Serve {
			otherCommand++
		}
		if err := s.folder.restoreRow(p, res); err != nil {
			return nil, err
		}
		saved[p.Name], s.reused = outcome, append(s.reused, outcome)
	}
	if len(mismatches) > 0 && !s.opts.Overwrite {
		return nil, s.conflict(mismatches, ", or measure those points again with --overwrite")
	}
	if otherCommand > 0 {
		s.opts.Note(fmt.Sprintf("warning: --serve was different for %d of the saved points, which are kept; if the server differs, use another --out-dir", otherCommand))
	}
	return saved, nil
}

// usable returns the point's saved result if it is valid, also by today's standard.
func (s *Sweep) usable(p Point) (*loadgen.Result, error) {
	res, err := s.folder.read(p)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, errors.ErrUnsupported):
		return nil, err // a newer loadgen's, which may well be valid
	case err != nil:
		s.opts.Note(fmt.Sprintf("warning: %v; the point will be measured again", err))
		return nil, nil
	}
	errorRate, _ := res.Figure("error_rate")
	warned := slices.ContainsFunc(res.Warnings, func(w loadgen.Warning) bool { return w.Code != "simulated" })
	stricter := p.Config.MaxErrorRate < res.Settings.MaxErrorRate && errorRate > p.Config.MaxErrorRate
	if !res.Valid() || stricter || p.Config.Strict && warned {
		return nil, nil
	}
	return res, nil
}

// differences names what was asked of a saved point and is not asked now.
func (o order) differences(saved Outcome) []string {
	asked := gjson.GetBytes(saved.Result.Findings, "sweep.asked")
	if !asked.IsObject() {
		return []string{"it was not written by a sweep"}
	}
	differences := jsontext.Diff(json.RawMessage(asked.Raw), o.Asked)
	if model := saved.Config.Model; model != "" && model != saved.Result.Settings.Model {
		differences = append(differences, fmt.Sprintf("model: %q, not %q", saved.Result.Settings.Model, model))
	}
	// Two configs may share a recipe, and an edit elsewhere in one may renumber its variants.
	labels := func(all map[string]string) map[string]any {
		own := map[string]string{}
		maps.Copy(own, all)
		if saved.Job != nil {
			delete(own, "config")
			delete(own, "variant")
		}
		return map[string]any{"labels": own}
	}
	return append(differences, jsontext.Diff(labels(saved.Result.Labels), labels(saved.Config.Labels))...)
}

func (s *Sweep) conflict(mismatches []mismatch, otherWayOut string) error {
	const most = 3
	var text strings.Builder
	for _, m := range mismatches[:min(len(mismatches), most)] {
		fmt.Fprintf(&text, "\n  %s.json\n    %s", m.name, strings.Join(m.differences, "\n    "))
	}
	if len(mismatches) > most {
		fmt.Fprintf(&text, "\n  and %d more", len(mismatches)-most)
	}
	return fmt.Errorf("%s has points that were saved with other settings:%s\nGive another --out-dir%s", s.opts.Dir, &text, otherWayOut)
}
