package loadgen

import (
	"encoding/json"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// A savedGroup is one entry of the result file's loadgen.groups. It has the counts and statistics
// of the top level, and then what a merge or a verdict needs.
type savedGroup struct{ *Result }

// savedTotals are the keys that a run and a group are both read back from.
type savedTotals struct {
	Duration     float64 `json:"duration"`
	Start        float64 `json:"benchmark_start_time_unix"`
	Completed    int     `json:"completed"`
	Failed       int     `json:"failed"`
	InputTokens  int64   `json:"total_input_tokens"`
	OutputTokens int64   `json:"total_output_tokens"`
}

func (g savedGroup) MarshalJSON() ([]byte, error) {
	var group jsontext.Object
	group.Set("num_prompts", g.due())
	g.addTotals(&group)
	g.addOwnFigures(&group)
	var filled Histograms // leaves out those with no samples
	filled.addSamples(&g.Histograms)
	group.Set("cancelled", g.Cancelled)
	group.Set("dropped", g.Dropped)
	group.Set("good", g.Good)
	group.Set("errors", notNil(g.Errors))
	group.Set("tokens", g.Tokens)
	group.Set("histograms", filled)
	group.Set("felt", g.felt)
	return json.Marshal(group)
}

func (g *savedGroup) UnmarshalJSON(data []byte) error {
	var group struct {
		savedTotals
		fileSection
	}
	err := json.Unmarshal(data, &group)
	group.Groups = nil // groups do not nest
	g.Result = group.result(group.savedTotals)
	return err
}

func (r *Result) savedGroups() map[string]map[string]savedGroup {
	saved := map[string]map[string]savedGroup{}
	for kind, groups := range r.Groups {
		saved[kind] = map[string]savedGroup{}
		for name, group := range groups {
			saved[kind][name] = savedGroup{group}
		}
	}
	return saved
}
