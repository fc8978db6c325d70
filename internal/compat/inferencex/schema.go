package inferencex

import (
	"cmp"
	"maps"
	"math/big"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// video is a scenario that has no jobs here.
const video = "video-generation"

// A row is one line of a search space: a job with all of the line's concurrencies.
type row struct {
	job         Job
	line        int
	utilization *big.Rat // the share of a node's DRAM that offloading may take
}

// readConfig validates one entry of a master config and returns its rows.
func readConfig(key string, v value) []row {
	m := v.mapping()
	job := Job{
		Key:         key,
		Image:       m.required("image").text(),
		Model:       m.required("model").text(),
		ModelPrefix: m.required("model-prefix").text(),
		Precision:   m.required("precision").text(),
		Framework:   m.required("framework").text(),
		Runner:      m.required("runner").text(),
		Router:      readComponent(m.optional("router"), (*mapping).required),
	}
	job.recipeDir = readRelative(m.optional("srt-recipe-dir"))
	multinode := m.required("multinode").flag()
	disagg := m.defaulted("disagg")
	job.Disagg = disagg.flag()
	if job.Disagg && !multinode {
		disagg.fail("needs multinode: true")
	}
	if multinode {
		job.KVTransfer = m.optional("kv-p2p-transfer").text()
	}
	rows := readScenarios(m.required("scenarios"), job, multinode)
	m.refuseOthers()
	return numberVariants(rows)
}

func readScenarios(v value, job Job, multinode bool) []row {
	m := v.mapping()
	fixed, agentic := m.optional(FixedLength).list(), m.optional(Agentic).list()
	if skipped := m.optional(video); skipped.present() {
		skipped.warn("is skipped: it is not a text load")
	}
	m.refuseOthers()
	hasOther := slices.ContainsFunc(m.keys, func(key *yaml.Node) bool {
		return !slices.Contains(allScenarios, key.Value)
	})
	if m.present() && len(fixed)+len(agentic) == 0 && !hasOther {
		m.fail("needs an item under %s or %s", FixedLength, Agentic)
	}
	if len(agentic) > 0 && !strings.HasPrefix(job.Runner, "cluster:") {
		v.r.fail(agentic[0].node, "an agentic scenario needs a runner that starts with \"cluster:\", not %q", job.Runner)
	}

	var rows []row
	for _, block := range fixed {
		rows = append(rows, readBlock(block.mapping(), FixedLength, job, multinode)...)
	}
	for _, block := range agentic {
		rows = append(rows, readBlock(block.mapping(), Agentic, job, multinode)...)
	}
	return rows
}

func readBlock(m *mapping, scenario string, job Job, multinode bool) []row {
	job.Scenario = scenario
	var utilization value
	if scenario == FixedLength {
		job.ISL, job.OSL = m.required("isl").count(), m.required("osl").count()
		if power := m.defaulted("require-power"); power.flag() {
			job.pass(power.name, true)
			if job.Shape != (Shape{ISL: 8192, OSL: 1024}) {
				power.fail("needs isl 8192 and osl 1024")
			}
		}
	} else {
		utilization = m.optional("dram-utilization")
	}
	share := readShare(utilization)
	rows := each(m.required("search-space").list(), func(v value) row {
		v.name = "this row"
		return row{job: readRow(v.mapping(), job, multinode), line: v.node.Line, utilization: share}
	})
	m.refuseOthers()
	return rows
}

// readShare returns the decimal that was written, not the nearest binary fraction.
func readShare(v value) *big.Rat {
	if !v.expect("a number", tagged("!!int", "!!float")) {
		return nil
	}
	var share float64
	if err := v.node.Decode(&share); err != nil || !(share > 0 && share <= 1) {
		v.fail("must be above 0 and at most 1, not %s", v.node.Value)
		return nil
	}
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(share, 'g', -1, 64))
	return exact
}

// readRow completes the job that the row's config and scenario began.
func readRow(m *mapping, job Job, multinode bool) Job {
	if !m.present() {
		return job
	}
	if multinode {
		readWorkers(m, &job)
	} else {
		job.Parallelism = readParallelism(m, (*mapping).optional)
	}
	readRecipe(m.optional("srt-recipe"), &job)
	m.defaulted("cpu-power").flag()
	job.Conc = readConcurrencies(m)
	if len(slices.Compact(slices.Sorted(slices.Values(job.Conc)))) < len(job.Conc) && job.recipeDir != "" {
		m.fail("repeats a value in its conc-list") // which the older form allows
	}
	job.SpecDecoding = cmp.Or(m.defaulted("spec-decoding").oneOf("none", "mtp", "draft_model"), "none")
	if router := m.optional("router"); router.present() {
		if job.Router != nil {
			router.fail("belongs on the config or on its rows, not on both")
		}
		job.Router = readComponent(router, (*mapping).required)
	}
	if job.Scenario == Agentic {
		readOffload(m, &job)
	}
	m.refuseOthers()
	return job
}

// pass adds a field to this job alone, not to those that it was copied from.
func (j *Job) pass(name string, field any) {
	passed := map[string]any{name: field}
	maps.Copy(passed, j.passed)
	j.passed = passed
}

func readRelative(v value) string {
	text := v.text()
	if path.IsAbs(text) || slices.Contains(strings.Split(text, "/"), "..") {
		v.fail("must be a relative path with no .. in it")
	}
	return text
}

var recipeForm = regexp.MustCompile(`^[^:]+(:(base|override_[^\s:\[\]]+|zip_override_[^\s:\[\]]+\[\d+\]))?$`)

func readRecipe(v value, job *Job) {
	folder := "benchmarks/single_node/srt-slurm-recipes"
	if job.Multinode() {
		folder = "benchmarks/multi_node/srt-slurm-recipes"
	}
	switch recipe := readRelative(v); {
	case recipe == "":
	case job.recipeDir == "":
		v.fail("needs srt-recipe-dir on the config")
	case !recipeForm.MatchString(recipe):
		v.fail("must be a file, with :base, :override_NAME or :zip_override_NAME[N] if it has a selector")
	default:
		job.pass(v.name, path.Join(folder, job.recipeDir, recipe))
	}
}

// readRoles gives a lone worker the form of prefill workers with no decode workers.
func readRoles(m *mapping, job *Job) {
	worker := m.optional("worker")
	if !worker.present() {
		job.Prefill, job.Decode = readWorker(m.required("prefill")), readWorker(m.required("decode"))
		return
	}
	if m.optional("prefill").present() || m.optional("decode").present() || job.Disagg {
		worker.fail("does both phases, so it cannot go with prefill, decode or disagg: true")
	}
	job.Prefill = readWorker(worker)
	job.Decode = &Worker{Parallelism: job.Prefill.Parallelism, Hardware: job.Prefill.Hardware}
	if nodes := m.optional("num-nodes"); nodes.present() {
		job.pass("node-count", nodes.count())
	}
}

func readWorkers(m *mapping, job *Job) {
	readRoles(m, job)
	readRecipe(m.optional("eval-srt-recipe"), job)
	if m.defaulted("power").flag() {
		job.pass("power", true)
	}
	if (job.Prefill.Hardware == "") != (job.Decode.Hardware == "") {
		m.fail("must give hardware for both prefill and decode, or for neither")
	}
	switch transfer := m.optional("kv-p2p-transfer"); {
	case transfer.present() && job.KVTransfer != "":
		transfer.fail("belongs on the config or on its rows, not on both")
	case transfer.present():
		job.KVTransfer = transfer.text()
	case job.Disagg && job.KVTransfer == "":
		m.fail("needs kv-p2p-transfer, here or on the config, because disagg is true")
	}
}

func readWorker(v value) *Worker {
	m := v.mapping()
	worker := &Worker{
		Parallelism: readParallelism(m, (*mapping).required),
		Hardware:    m.optional("hardware").text(),
		Settings:    each(m.optional("additional-settings").list(), value.text),
		nulls:       m.nulls("hardware", "additional-settings"),
	}
	switch v.name {
	case "decode":
		worker.Count = m.required("num-worker").number(0, maxDegree)
	case "prefill":
		worker.Count = m.required("num-worker").number(1, maxDegree)
	default:
		worker.Count = cmp.Or(m.defaulted("num-worker").number(1, maxDegree), 1)
	}
	if v.name != "decode" {
		worker.DWDP = m.defaulted("dwdp-size").number(1, maxDegree)
	}
	if p := worker.Parallelism; p.DWDP > 1 && (max(p.TP, p.EP, p.PP, p.DCP, p.PCP) > 1 || p.DPAttention) {
		m.fail("has a dwdp-size above 1, so tp, ep, pp, dcp-size and pcp-size must be 1, and dp-attn false")
	}
	m.refuseOthers()
	return worker
}

// maxDegree bounds each factor of a GPU count.
const maxDegree = 1 << 14

// readParallelism takes ep and dp-attn with field, because only workers must state them.
func readParallelism(m *mapping, field func(*mapping, string) value) Parallelism {
	degree := func(v value) int { return cmp.Or(v.number(1, maxDegree), 1) }
	p := Parallelism{
		TP:          m.required("tp").number(1, maxDegree),
		PP:          degree(m.defaulted("pp")),
		DCP:         degree(m.defaulted("dcp-size")),
		PCP:         degree(m.defaulted("pcp-size")),
		EP:          degree(field(m, "ep")),
		DPAttention: field(m, "dp-attn").flag(),
		StatedGPUs:  m.optional("gpus-per-worker").number(1, maxDegree),
	}
	if p.TP%p.DCP != 0 {
		m.fail("has tp %d, which dcp-size %d does not divide", p.TP, p.DCP)
	}
	return p
}

func readConcurrencies(m *mapping) []int {
	list, start, end := m.optional("conc-list"), m.optional("conc-start"), m.optional("conc-end")
	listed, first, last := each(list.list(), value.count), start.count(), end.count()
	switch hasRange := start.present() && end.present(); {
	case hasRange && len(listed) > 0:
		m.fail("has both conc-list and conc-start with conc-end; keep one form")
	case len(listed) > 0:
		return listed
	case !hasRange:
		m.fail("needs a conc-list, or both conc-start and conc-end")
	case first > last && last > 0:
		start.fail("%d is above conc-end %d", first, last)
	case first > 0:
		return Span{first, last}.Doublings()
	}
	return nil
}

func readOffload(m *mapping, job *Job) {
	field := m.required
	if job.Multinode() {
		field = m.optional
	}
	job.KVOffloading = cmp.Or(field("kv-offloading").oneOf("none", "dram"), "none")
	backend := m.optional("kv-offload-backend")
	job.KVBackend = readComponent(backend, (*mapping).optional)
	if offloads := job.KVOffloading == "dram"; offloads && !backend.present() {
		m.fail("offloads to DRAM, so it needs kv-offload-backend")
	} else if !offloads && backend.present() {
		backend.fail("needs kv-offloading: dram")
	}
}

// readComponent takes the version with field, because only a router must state it.
func readComponent(v value, field func(*mapping, string) value) *Component {
	if !v.present() {
		return nil
	}
	m := v.mapping()
	name, version := m.required("name"), field(m, "version")
	component := &Component{Name: name.text(), Version: version.text(), nulls: m.nulls("version")}
	if strings.HasPrefix(component.Version, "image:") {
		version.fail("must be a release or a commit of the component, not an image")
	}
	m.refuseOthers()
	return component
}
