package saved

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

var (
	// layout is what InferenceX's rows say of how a model is served, with prefill_ or decode_
	// in front for several nodes. A Run has them summed up in one label, "topology".
	layout = []string{
		"num_workers", "tp", "pp", "dcp_size", "pcp_size", "ep", "dp_attention",
		"spec_decoding", "kv_offloading", "kv_offload_backend",
	}
	// otherJobKeys are the rest of what a row says of its deployment.
	otherJobKeys = []string{"hw", "framework", "precision", "image", "recipe_fingerprint", "router", "kv_p2p_transfer"}

	otherTopology = []string{"topology", "gpus", "dp", "nodes"}
	provenance    = []string{"image", "machine", "host", "fingerprint", "salt", "repeat", "run"}
	synonyms      = map[string]string{
		"hw": "hardware", "recipe_fingerprint": "fingerprint", "dp_attn": "dp_attention",
		"prefill_dp_attn": "prefill_dp_attention", "decode_dp_attn": "decode_dp_attention",
	}
)

// IsTopology reports whether a label says how the model is laid out, as tp and gpus do.
func IsTopology(label string) bool { return isLayout(label) || slices.Contains(otherTopology, label) }

// IsProvenance reports whether a label only says where or when a run happened, as image and
// machine do.
func IsProvenance(label string) bool { return slices.Contains(provenance, label) }

// LabelName returns a label's name as a Run has it, so that dp-attn, DP_ATTN and
// dp_attention are one label.
func LabelName(name string) string {
	name = strings.ReplaceAll(strings.ToLower(printable(name)), "-", "_")
	return cmp.Or(synonyms[name], name)
}

func isLayout(label string) bool { return slices.Contains(layout, withoutRole(label)) }

func isJobKey(key string) bool {
	return isLayout(key) || slices.Contains(otherJobKeys, withoutRole(key))
}

func withoutRole(label string) string {
	return strings.TrimPrefix(strings.TrimPrefix(label, "prefill_"), "decode_")
}

func (r *Run) setLabel(name, value string) {
	if value = strings.TrimSpace(value); value != "" {
		r.Labels[LabelName(name)] = printable(value)
	}
}

var (
	layoutInName = regexp.MustCompile(`_(?:(prefill|decode)-)?tp(\d+)(?:-pp(\d+))?(?:-dcp(\d+))?(?:-pcp(\d+))?-ep(\d+)-dpa?(true|false)(?:-nw(\d+))?`)
	specInName   = regexp.MustCompile(`_spec-(\w+?)_conc\d`)
)

// readName takes the layout from a file name of InferenceX's, since its client's files record none.
func (r *Run) readName() {
	name := filepath.Base(r.Path)
	for _, match := range layoutInName.FindAllStringSubmatch(name, -1) {
		for i, label := range []string{"tp", "pp", "dcp_size", "pcp_size", "ep", "dp_attention", "num_workers"} {
			r.setLabel(strings.TrimPrefix(match[1]+"_"+label, "_"), match[2+i])
		}
		if spec := specInName.FindStringSubmatch(name); spec != nil {
			r.setLabel("spec_decoding", spec[1])
		}
	}
}

// foldTopology replaces the layout labels with the "topology" label that a sweep gives its
// points, so that the same deployment is described alike in every kind of file.
func (r *Run) foldTopology() {
	labels := r.Labels
	if labels["topology"] != "" || labels["tp"] == "" && labels["prefill_tp"] == "" {
		return
	}
	numeric := true
	size := func(name string) int {
		n, err := strconv.Atoi(cmp.Or(labels[name], "1"))
		numeric = numeric && err == nil
		return n
	}
	parallelism := func(role string) string {
		name := fmt.Sprint("tp", size(role+"tp"))
		for _, label := range []string{"pp", "dcp_size", "pcp_size", "ep"} {
			if n := size(role + label); n != 1 {
				name += fmt.Sprint("-", strings.TrimSuffix(label, "_size"), n)
			}
		}
		if strings.EqualFold(labels[role+"dp_attention"], "true") {
			name += "-dpa"
		}
		return name
	}
	workers := func(role string) string {
		return fmt.Sprint(size(role+"num_workers"), "x", parallelism(role), prefixed("@", labels[role+"hw"]))
	}
	topology := parallelism("")
	if labels["prefill_tp"] != "" {
		topology = workers("prefill_")
		if size("decode_num_workers") > 0 {
			topology += "+" + workers("decode_")
		}
	}
	if labels["spec_decoding"] != "none" {
		topology += prefixed("-", labels["spec_decoding"])
	}
	topology += prefixed("-kv"+labels["kv_offloading"]+"-", labels["kv_offload_backend"])
	if !numeric {
		return
	}
	for name := range labels {
		if isLayout(name) || withoutRole(name) == "hw" {
			delete(labels, name)
		}
	}
	labels["topology"] = topology
}

// prefixed puts a prefix before text that is not empty.
func prefixed(prefix, text string) string { return display.OnlyIf(text != "", prefix+text) }
