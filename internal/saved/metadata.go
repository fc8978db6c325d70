package saved

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// sglangNames respells SGLang's keys as vLLM's.
	sglangNames = strings.NewReplacer("_e2e_latency_", "_e2el_", "total_throughput", "total_token_throughput")

	// workKey matches the keys with which a client says what it sent.
	workKey = regexp.MustCompile(`^(ramp_up_|gsp_|sharegpt_|image_(count|resolution|format|content)$)`)
	// clientKey matches the other keys that a client writes itself, and those that number a repeat.
	clientKey = regexp.MustCompile(`^(date|backend|endpoint_type|(model|tokenizer)_id|dataset_name|num_prompts|best_of|use_beam_search|` +
		`request_rate|burstiness|(max_)?concurrency|duration|completed|failed|rtfx|accept_length|run_(id|number)|timestamp|` +
		`(total|random|benchmark|spec_decode|max_output|max_concurrent)_.*|.*(throughput|goodput|_ms).*)$`)
)

// readMetadata takes as labels the keys that vLLM's --metadata adds, and SGLang's --tag. They are
// mixed with the client's own, but are text, which its figures are not.
func (r *Run) readMetadata(object gjson.Result) {
	for key, value := range object.ForEach {
		name := LabelName(key.Str)
		switch {
		case value.Type == gjson.JSON || clientKey.MatchString(name) || latencyKey.MatchString(name):
		case workKey.MatchString(name):
			r.setWork(name, value.String())
		case value.Type == gjson.String || IsTopology(name) || isJobKey(key.Str):
			r.setLabel(name, value.String())
		}
	}
	r.GPUs = max(int(gjson.Parse(r.Labels["gpus"]).Int()), 0)
}

// readSGLang reads what SGLang's client says of its dataset and of the server.
func (r *Run) readSGLang(object gjson.Result) {
	dataset := object.Get("dataset_name").String()
	r.setWork("dataset_name", dataset)
	if strings.HasPrefix(dataset, "random") || dataset == "image" { // older versions write these for any dataset
		r.setWork("isl", object.Get("random_input_len").String())
		r.setWork("osl", object.Get("random_output_len").String())
		r.setWork("range_ratio", object.Get("random_range_ratio").String())
	}
	server := object.Get("server_info")
	r.setWork("model", cmp.Or(server.Get("served_model_name").Str, server.Get("model_path").Str))
	for label, key := range map[string]string{"tp": "tp_size", "pp": "pp_size", "ep": "ep_size", "dp_attention": "enable_dp_attention", "version": "version"} {
		r.setLabel(label, server.Get(key).String())
	}
	if replicas := server.Get("dp_size"); replicas.Int() > 1 {
		r.setLabel("dp", replicas.String())
	}
}
