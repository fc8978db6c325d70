package inferencex

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// checkScope finds changes to the configs beyond what append-only entries select.
func checkScope(base, head *Master, selections []selection) Problems {
	selected := map[string][]string{}
	for _, s := range selections {
		for _, key := range s.keys {
			selected[key] = append(selected[key], s.scenarios...)
		}
	}
	var problems Problems
	note := func(key string, at config, cause string) {
		problems = append(problems, Problem{File: at.file, Line: at.line, Key: key, Message: "an append-only change may not " + cause})
	}
	for _, key := range base.keys {
		if _, ok := head.configs[key]; !ok {
			note(key, base.configs[key], "remove a config")
		}
	}
	for _, key := range head.keys {
		if before, ok := base.configs[key]; !ok {
			note(key, head.configs[key], "add a config")
		} else if cause := beyondScope(before.plain, head.configs[key].plain, selected[key]); cause != "" {
			note(key, head.configs[key], cause)
		}
	}
	return problems
}

// beyondScope says what changed in a config outside its selected scenarios, or "".
func beyondScope(before, after map[string]any, selected []string) string {
	changed := differences(before, after)
	if len(selected) == 0 && len(changed) > 0 {
		return "edit a config that its entries do not select (" + strings.Join(changed, ", ") + ")"
	}
	shared := slices.DeleteFunc(changed, func(field string) bool { return field == "scenarios" })
	was, _ := before["scenarios"].(map[string]any)
	is, _ := after["scenarios"].(map[string]any)
	for _, scenario := range allScenarios {
		_, had := was[scenario]
		_, has := is[scenario]
		switch {
		case had != has:
			return "add or remove the scenario " + scenario
		case !has || slices.Contains(selected, scenario):
		case !reflect.DeepEqual(was[scenario], is[scenario]):
			return "edit the scenario " + scenario + ", which its entries do not select"
		case len(shared) > 0:
			return fmt.Sprintf("edit %s, because its entries do not select the scenario %s", strings.Join(shared, ", "), scenario)
		}
	}
	return ""
}

// differences returns the names of the fields that are not the same in both, sorted.
func differences(a, b map[string]any) []string {
	both := map[string]any{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return reflect.DeepEqual(a[name], b[name]) })
}

type point struct {
	recipe string
	conc   int
}

func pointsOf(jobs []Job) map[point]bool {
	points := map[point]bool{}
	for _, job := range jobs {
		recipe := job.Fingerprint()
		for _, conc := range job.Conc {
			points[point{recipe, conc}] = true
		}
	}
	return points
}

// appended returns the points of head that base lacks. Every point of base must still be
// there, and every new one must extend a curve that base has.
func appended(base, head []Job) ([]Job, error) {
	if err := checkKept(base, head); err != nil {
		return nil, err
	}
	var added []Job
	known := pointsOf(base)
	for _, job := range head {
		var fresh []int
		recipe := job.Fingerprint()
		for _, conc := range job.Conc {
			if p := (point{recipe, conc}); !known[p] {
				fresh, known[p] = append(fresh, conc), true
			}
		}
		if len(fresh) > 0 {
			added = append(added, job.At(fresh...))
		}
	}
	if len(added) == 0 {
		return nil, errors.New("this append-only entry adds no point to the configs that it selects")
	}
	return added, checkCurves(base, added)
}

func checkKept(base, head []Job) error {
	kept := pointsOf(head)
	for _, job := range base {
		recipe := job.Fingerprint()
		for _, conc := range job.Conc {
			if !kept[point{recipe, conc}] {
				return fmt.Errorf("an append-only change must keep every point, but %s %s at concurrency %d %s; undo that, or drop append-only to run the whole config",
					job.Key, job.Topology(), conc, describeLoss(job, conc, head))
			}
		}
	}
	return nil
}

// describeLoss says what became of a point, judging by the most similar job that has its concurrency.
func describeLoss(was Job, conc int, head []Job) string {
	var nearest []string
	for _, job := range head {
		if job.Key != was.Key || job.Scenario != was.Scenario || job.Topology() != was.Topology() || !slices.Contains(job.Conc, conc) {
			continue
		}
		if changed := differences(was.recipe(), job.recipe()); nearest == nil || len(changed) < len(nearest) {
			nearest = changed
		}
	}
	if nearest == nil {
		return "is gone"
	}
	return "has a changed " + strings.Join(nearest, ", ")
}

// A curve is one line on InferenceX's dashboard.
type curve struct {
	model, prefix, precision, framework, runner, scenario, specDecoding string
	prefillHardware, decodeHardware                                     string
	disagg, offloads                                                    bool
	isl, osl                                                            int
}

func (j Job) curve() curve {
	c := curve{
		model: j.Model, prefix: j.ModelPrefix, precision: j.Precision, framework: j.Framework, runner: j.Runner,
		scenario: j.Scenario, disagg: j.Disagg, offloads: j.KVBackend != nil, isl: j.ISL, osl: j.OSL,
	}
	if j.Scenario == FixedLength {
		c.specDecoding = j.SpecDecoding
	}
	if j.Multinode() {
		c.prefillHardware, c.decodeHardware = j.Prefill.Hardware, j.Decode.Hardware
	}
	return c
}

func checkCurves(base, added []Job) error {
	images := map[curve][]string{}
	for _, job := range base {
		if c := job.curve(); !slices.Contains(images[c], job.Image) {
			images[c] = append(images[c], job.Image)
		}
	}
	for _, job := range added {
		switch have := images[job.curve()]; {
		case len(have) == 0:
			return fmt.Errorf("an append-only change may only extend a curve, but %s (%s, %s) would start a new one", job.Key, job.ExpName(), job.Topology())
		case len(have) > 1 || have[0] != job.Image:
			return fmt.Errorf("an append-only change needs one image on a curve, but %s has %s and its curve has %s", job.Key, job.Image, strings.Join(have, ", "))
		}
	}
	return nil
}
