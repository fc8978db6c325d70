// Package agentx writes what InferenceX's agentic pipeline reads: the files of its client,
// aiperf, and the aggregate of one point. The replay itself is package replay's.
package agentx

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// datasets maps aiperf's names for the published corpora to their names on the hub.
var datasets = func() map[string]string {
	datasets := map[string]string{}
	for loader, dataset := range map[string]string{
		"with_subagents":        "061526",
		"with_subagents_060226": "with-subagents-060226",
		"with_subagents_060526": "with-subagents-060526",
		"with_subagents_060826": "with-subagents-060826",
		"061326":                "061326",
		"061526":                "061526",
		"062126":                "062126",
	} {
		loader, dataset = "semianalysis_cc_traces_weka_"+loader, "semianalysisai/cc-traces-weka-"+dataset
		datasets[loader], datasets[loader+"_256k"] = dataset, dataset+"-256k"
	}
	return datasets
}()

// Dataset returns the hub name of the corpus that aiperf calls loader.
func Dataset(loader string) (string, error) {
	if dataset, ok := datasets[strings.ReplaceAll(loader, "-", "_")]; ok {
		return dataset, nil
	}
	return "", fmt.Errorf("unknown corpus %q: use one of %s", loader, strings.Join(slices.Sorted(maps.Keys(datasets)), ", "))
}

// loaderOf returns aiperf's name for a dataset, the dated one if it has two.
func loaderOf(dataset string) string {
	for _, loader := range slices.Sorted(maps.Keys(datasets)) {
		if datasets[loader] == dataset {
			return loader
		}
	}
	return "weka_hf"
}

// Corpus returns the hub name of the corpus that InferenceX replays for a model prefix.
// Models with a context of a million tokens get the whole one.
func Corpus(modelPrefix string) string {
	const whole = "semianalysisai/cc-traces-weka-062126"
	for _, family := range []string{"dsv4", "glm5.2", "minimaxm3", "kimik3"} {
		if strings.HasPrefix(modelPrefix, family) {
			return whole
		}
	}
	return whole + "-256k"
}
