package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpWidth  = 110
	otherTopic = "Other"
)

// topics are the headings of --help, each with its flags, in the order shown. A flag goes under
// the first that names it, and command:flag names it for one command only.
var topics = []struct{ title, flags string }{
	{"Search", "search:slo search:concurrency search:rate max-duration tolerance peak"},
	{"Points", "sweep:concurrency sweep:rate plan:concurrency shapes repeat out-dir overwrite"},
	{"Regression gate", "threshold statistic noise ignore-label allow-unlike"},
	{"Server", `url base-url host port endpoint backend api model served-model-name sim dialect path-prefix tls api-key
		any-model any-length reset-cache ready-check-timeout-sec no-test-input profile`},
	{"Engine", "max-batch context-length cache-tokens kv-tokens prefill-chunk accept-length workers"},
	{"Timing", "sim:speed overhead step per-sequence per-context-token per-prompt-token"},
	{"Replies", "tokens-per-event reasoning-tokens tool-calls quirk"},
	{"Faults", "slow-worker busy-worker delay outage outage-after fault fault-every"},
	{"Load", `concurrency max-concurrency rate request-rate burstiness requests num-prompts duration benchmark-duration
		grace benchmark-grace-period warmup num-warmups drain-warmup warmup-requests-per-lane warmup-grace-period
		ramp-up-strategy ramp-up-start-rps ramp-up-end-rps`},
	{"Workload", `isl osl range-ratio prefix-len prefixes system-len turns think batch images image-size tools traffic dataset
		dataset-name dataset-path input-len output-len random-input-len random-output-len random-prefix-len
		random-range-ratio random-ids random-num-workers sharegpt-output-len disable-shuffle no-oversample
		seed random-seed salt`},
	{"Logs and traces", `input-file public-dataset hf-weka-dataset num-dataset-entries traces columns time-unit block-size
		once speed scenario idle-cap trace-idle-gap-cap-seconds system-idle-gap-cap-seconds trajectory-start-min-ratio
		trajectory-start-max-ratio max-context-length session-header use-dynamo-conv-aware-routing
		dynamo-session-timeout-seconds unsafe-override`},
	{"Tokenizer", `tokenizer tokenizer-mode trust-remote-code chat-template use-chat-template dsv4 chat-template-kwargs
		chat-template-file token-ids tokenize-on-client`},
	{"Request body", `no-stream non-streaming ignore-eos temperature top-p top-k min-p frequency-penalty presence-penalty
		repetition-penalty logprobs best-of lora-modules lora-assignment max-tokens-field extra-body extra-inputs`},
	{"SLO and validity", "slo goodput max-error-rate failed-request-threshold strict"},
	{"Metrics", "percentiles percentile-metrics metric-percentiles metrics-url server-metrics no-metrics no-server-metrics listen"},
	{"Cost and energy", "gpus gpu-price power-url power-log"},
	{"Starting the server", "serve reuse-server ready-timeout"},
	{"Configs", "key tp topology recipe scenario-type runners machine changelog since pr allow-unknown"},
	{"Output", `out format sort records keep-replies save-result save-detailed append-result result-dir result-filename
		artifact-dir output-artifact-dir label metadata disable-tqdm`},
	{"Connection", "header request-id-prefix ca-cert insecure timeout request-timeout-seconds idle-timeout"},
	{"Many machines", "shard start-at"},
	{otherTopic, ""},
}

type flagGroup struct {
	title string
	flags *pflag.FlagSet
}

// groupFlags sorts a command's visible flags into topics.
func groupFlags(cmd *cobra.Command) (groups []flagGroup) {
	left := map[string]*pflag.Flag{}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { left[f.Name] = f })
	for _, topic := range topics {
		names := strings.Fields(strings.ReplaceAll(topic.flags, cmd.Name()+":", ""))
		if topic.title == otherTopic {
			names = slices.Sorted(maps.Keys(left))
		}
		flags := &pflag.FlagSet{}
		for _, name := range names {
			if f, ok := left[name]; ok {
				flags.AddFlag(f)
				delete(left, name)
			}
		}
		if flags.HasAvailableFlags() {
			groups = append(groups, flagGroup{topic.title, flags})
		}
	}
	return groups
}

func init() {
	cobra.AddTemplateFunc("flagsByTopic", func(cmd *cobra.Command) string {
		var sections []string
		for _, group := range groupFlags(cmd) {
			sections = append(sections, group.title+":\n"+group.flags.FlagUsagesWrapped(helpWidth))
		}
		return strings.Join(sections, "\n")
	})
}

// showFlagsByTopic changes the help of root and of every command under it.
func showFlagsByTopic(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages", "{{flagsByTopic .", 1))
}
