package inferencex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// ExpName returns the job's exp-name.
func (j Job) ExpName() string {
	switch {
	case j.Scenario == FixedLength:
		return j.ModelPrefix + "_" + j.lengths()
	case j.Multinode():
		name := fmt.Sprintf("%s_p%s_d%s_conc%s", j.ModelPrefix, j.Prefill.short(), j.Decode.short(), j.ConcList("x"))
		if j.KVBackend != nil {
			name += "_" + j.offload()
		}
		return name
	}
	name := fmt.Sprintf("%s_tp%d_conc%d_%s", j.ModelPrefix, j.TP, j.Conc[0], j.offload())
	if j.SpecDecoding != "none" {
		name += "_spec-" + j.SpecDecoding
	}
	return name
}

// lengths abbreviates only the two shapes that InferenceX runs today, as its generator does.
func (j Job) lengths() string {
	if j.OSL == 1024 && (j.ISL == 1024 || j.ISL == 8192) {
		return fmt.Sprintf("%dk1k", j.ISL/1024)
	}
	return fmt.Sprintf("%d_%d", j.ISL, j.OSL)
}

func (j Job) offload() string {
	if j.KVBackend == nil {
		return "kvnone"
	}
	return "kv" + j.KVOffloading + "-" + j.KVBackend.Name
}

func (w *Worker) short() string {
	name := fmt.Sprintf("%dx%d", w.Count, w.TP)
	if w.EP != 1 {
		name += fmt.Sprintf("ep%d", w.EP)
	}
	if w.DPAttention {
		name += "dpa"
	}
	if w.DWDP > 1 {
		name += fmt.Sprintf("dwdp%d", w.DWDP)
	}
	return name
}

// ResultName returns the name, without ".json", that InferenceX gives the result of the
// job at one concurrency on a machine. It is safe as a file name.
func (j Job) ResultName(conc int, machine string) string {
	name := j.At(conc).baseName(machine)
	switch {
	case !j.Multinode():
		return name
	case j.Scenario == Agentic:
		return fmt.Sprintf("%s_conc%d", name, conc)
	}
	// InferenceX's pipeline reads the GPU counts back out of the name.
	name = fmt.Sprintf("%s_conc%d_gpus_%d", name, conc, j.GPUs())
	if j.Decode.Count > 0 {
		name += fmt.Sprintf("_ctx_%d_gen_%d", j.Prefill.GPUs(), j.Decode.GPUs())
	}
	return name
}

var unsafeInName = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._+-]`)

func (j Job) baseName(machine string) string {
	topology := j.spell("dpa")
	if j.Multinode() {
		topology = fmt.Sprintf("prefill-%s-nw%d_decode-%s-nw%d", j.Prefill.spell("dp"), j.Prefill.Count, j.Decode.spell("dp"), j.Decode.Count)
	}
	name := fmt.Sprintf("%s_%s_%s_%s_disagg-%t_spec-%s_conc%s_%s_recipe-%.16s", j.ExpName(), j.Precision, j.Framework,
		topology, j.Disagg, j.SpecDecoding, j.ConcList("x"), machine, j.Fingerprint())
	return unsafeInName.ReplaceAllString(name, "_")
}

func (p Parallelism) spell(attention string) string {
	return fmt.Sprintf("tp%d-pp%d-dcp%d-pcp%d-ep%d-%s%t", p.TP, p.PP, p.DCP, p.PCP, p.EP, attention, p.DPAttention)
}

// Work names what the job sends: its shape, or "agentic".
func (j Job) Work() string {
	if j.Scenario == Agentic {
		return "agentic"
	}
	return display.Lengths(j.ISL, j.OSL)
}

// Topology describes the deployment briefly, leaving out what is at its default:
// "tp8", "tp4-ep4-dpa-mtp-kvdram-lmcache", or "1xtp4+2xtp8-ep8" for prefill and decode workers.
func (j Job) Topology() string {
	name := j.brief()
	if j.Multinode() {
		name = j.Prefill.brief()
		if j.Decode.Count > 0 {
			name += "+" + j.Decode.brief()
		}
	}
	if j.SpecDecoding != "none" {
		name += "-" + j.SpecDecoding
	}
	if j.KVBackend != nil {
		name += "-" + j.offload()
	}
	return name
}

func (w *Worker) brief() string {
	name := fmt.Sprintf("%dx%s", w.Count, w.Parallelism.brief())
	if w.Hardware != "" {
		name += "@" + w.Hardware
	}
	return name
}

func (p Parallelism) brief() string {
	name := fmt.Sprintf("tp%d", p.TP)
	for _, part := range []struct {
		name string
		size int
	}{{"pp", p.PP}, {"dcp", p.DCP}, {"pcp", p.PCP}, {"ep", p.EP}, {"dwdp", p.DWDP}} {
		if part.size > 1 {
			name += fmt.Sprintf("-%s%d", part.name, part.size)
		}
	}
	if p.DPAttention {
		name += "-dpa"
	}
	return name
}

// ConcList returns the job's concurrencies with a separator between them.
func (j Job) ConcList(separator string) string {
	return strings.Join(each(j.Conc, strconv.Itoa), separator)
}
