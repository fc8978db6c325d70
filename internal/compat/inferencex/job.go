// Package inferencex reads and writes the formats of SemiAnalysis's InferenceX benchmark:
// master configs and the jobs they expand to, the changelog that selects jobs, the names
// and variables of a job, and the per-GPU row of a result. It sends no load.
package inferencex

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// The two kinds of job.
const (
	FixedLength = "fixed-seq-len"
	Agentic     = "agentic-coding"
)

// AgenticDuration is how long InferenceX measures an agentic point.
const AgenticDuration = time.Hour

// contextMargin is the room that a fixed-length job's server has beyond ISL + OSL.
const contextMargin = 256

// A Job is one launch of a server and the points that are measured on it.
// Copies share their slices and pointers, which nothing changes.
type Job struct {
	Key      string // the config that it comes from; not in its JSON
	Variant  int    // above 0 if an earlier row of the config looks the same; not in its JSON
	Scenario string // FixedLength or Agentic

	Image, Model, ModelPrefix    string
	Precision, Framework, Runner string
	SpecDecoding                 string // "none", "mtp" or "draft_model"
	Router                       *Component

	// Conc has one element, except in a multi-node fixed-length job.
	Conc []int

	// A single node has a Parallelism; several have Prefill and Decode.
	Parallelism
	Prefill, Decode *Worker
	Disagg          bool
	KVTransfer      string

	// Fixed-length jobs only.
	Shape

	// Agentic jobs only.
	KVOffloading string // "none" or "dram"
	KVBackend    *Component
	DRAMGB       int // 0 with offloading means that there is no budget

	recipeDir string         // srt-recipe-dir; not in its JSON
	passed    map[string]any // fields that matter only to what starts the server
}

// Parallelism says how one replica of a model is spread over GPUs.
type Parallelism struct {
	TP, PP, DCP, PCP, EP int
	DPAttention          bool
	DWDP, StatedGPUs     int // dwdp-size and gpus-per-worker; 0 if not written
}

// A Worker is the prefill or the decode side of a multi-node deployment.
type Worker struct {
	Parallelism
	Count    int // 0 decode workers means that the prefill workers do both
	Hardware string
	Settings []string // NAME=value

	nulls []string // fields written as null, which count in the fingerprint
}

// A Component is a router or a KV offload backend.
type Component struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`

	nulls []string
}

// Multinode reports whether the job has prefill and decode workers.
func (j Job) Multinode() bool { return j.Prefill != nil }

// GPUs returns how many GPUs the whole deployment has.
func (j Job) GPUs() int {
	if j.Multinode() {
		return j.Prefill.GPUs() + j.Decode.GPUs()
	}
	return j.replicaGPUs()
}

// GPUs returns how many GPUs all of the side's workers have together.
func (w *Worker) GPUs() int { return w.Count * w.replicaGPUs() }

func (p Parallelism) replicaGPUs() int { return cmp.Or(p.StatedGPUs, p.impliedGPUs()) }

func (p Parallelism) impliedGPUs() int { return p.TP * p.PP * p.PCP * max(p.DWDP, 1) }

func (j Job) lacksBudget() bool { return j.KVBackend != nil && j.DRAMGB == 0 }

// At returns the job with only these concurrencies.
func (j Job) At(conc ...int) Job {
	j.Conc = conc
	return j
}

// MaxModelLen returns the context length that the server needs, or 0 for the model's own.
func (j Job) MaxModelLen() int {
	if j.Scenario == Agentic {
		return 0
	}
	return j.ISL + j.OSL + contextMargin
}

// Fields returns the job as the JSON object that InferenceX's generator prints.
func (j Job) Fields() map[string]any {
	fields := j.recipe()
	fields["exp-name"] = j.ExpName()
	fields["conc"] = j.Conc[0]
	if j.Multinode() {
		fields["conc"] = j.Conc
	}
	return fields
}

// Fingerprint identifies the job's recipe: everything but its concurrency and its name.
func (j Job) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(canonicalJSON(j.recipe()))))
}

func (j Job) recipe() map[string]any {
	fields := map[string]any{
		"image": j.Image, "model": j.Model, "model-prefix": j.ModelPrefix, "precision": j.Precision,
		"framework": j.Framework, "runner": j.Runner, "spec-decoding": j.SpecDecoding,
	}
	if j.Multinode() {
		fields["prefill"], fields["decode"], fields["disagg"] = j.Prefill.fields(), j.Decode.fields(), j.Disagg
	} else {
		j.addTo(fields)
	}
	if j.Scenario == Agentic {
		fields["scenario-type"], fields["duration"] = Agentic, int(AgenticDuration.Seconds())
		fields["kv-offloading"], fields["total-cpu-dram-gb"] = j.KVOffloading, j.DRAMGB
	} else {
		fields["isl"], fields["osl"], fields["max-model-len"] = j.ISL, j.OSL, j.MaxModelLen()
		fields["disagg"], fields["run-eval"] = j.Disagg, false
	}
	if j.Router != nil {
		fields["router"] = j.Router.fields()
	}
	if j.KVBackend != nil {
		fields["kv-offload-backend"] = j.KVBackend.fields()
	}
	if j.KVTransfer != "" {
		fields["kv-p2p-transfer"] = j.KVTransfer
	}
	if j.lacksBudget() {
		delete(fields, "total-cpu-dram-gb")
	}
	maps.Copy(fields, j.passed)
	return fields
}

func (p Parallelism) addTo(fields map[string]any) {
	fields["tp"], fields["pp"], fields["ep"] = p.TP, p.PP, p.EP
	fields["dcp-size"], fields["pcp-size"], fields["dp-attn"] = p.DCP, p.PCP, p.DPAttention
	if p.DWDP > 0 {
		fields["dwdp-size"] = p.DWDP
	}
	if p.replicaGPUs() != p.impliedGPUs() {
		fields["gpus-per-worker"] = p.StatedGPUs
	}
}

func (w *Worker) fields() map[string]any {
	fields := nullFields(w.nulls)
	fields["num-worker"] = w.Count
	w.addTo(fields)
	if w.Hardware != "" {
		fields["hardware"] = w.Hardware
	}
	if w.Settings != nil {
		fields["additional-settings"] = w.Settings
	}
	return fields
}

func (c *Component) fields() map[string]any {
	fields := nullFields(c.nulls)
	fields["name"] = c.Name
	if c.Version != "" {
		fields["version"] = c.Version
	}
	return fields
}

func nullFields(names []string) map[string]any {
	fields := map[string]any{}
	for _, name := range names {
		fields[name] = nil
	}
	return fields
}

// canonicalJSON writes what Python's json.dumps does with sorted keys and no spaces.
func canonicalJSON(fields map[string]any) string {
	const del = utf8.RuneSelf - 1 // Python escapes it too
	var ascii strings.Builder
	for _, r := range jsontext.Compact(fields) {
		if r < del {
			ascii.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}
