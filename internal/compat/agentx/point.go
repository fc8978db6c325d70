package agentx

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Point collects the requests of one run. Set the workload's OnTurn to its Add.
type Point struct {
	// Scenario and Loader are the names by which aiperf's flags asked for the rules and the
	// corpus, if they did.
	Scenario, Loader string

	turns []player.Turn
}

// Add keeps a request. As in aiperf, a context overflow is counted but leaves no record.
func (p *Point) Add(turn player.Turn) {
	if turn.Error != loadgen.KindContextOverflow {
		p.turns = append(p.turns, turn)
	}
}

// each returns a value for every measured request that succeeded.
func (p *Point) each(value func(*player.Turn) float64) (values []float64) {
	for i := range p.turns {
		if turn := &p.turns[i]; turn.OK() && !turn.Warmup {
			values = append(values, value(turn))
		}
	}
	return values
}

// replyEnd and the start are on one clock, however the wall clock was set in between.
func replyEnd(t *player.Turn) time.Time { return t.Start.Round(0).Add(t.End.Sub(t.Start)) }

// fullITL is TPOT to the end of the HTTP response, which a server's parser cannot flatter
// by holding text back. It is zero if the request has no TPOT.
func fullITL(t *player.Turn) time.Duration {
	if t.TPOT == 0 {
		return 0
	}
	return (t.End.Sub(t.Start) - t.TTFT) / time.Duration(t.OutputTokens-1)
}

// dataset describes a corpus from the hub, and is nil for local files.
func (p *Point) dataset(res *loadgen.Result) map[string]any {
	var settings struct{ Dataset string }
	if json.Unmarshal(res.Settings.Workload, &settings) != nil || settings.Dataset == "" {
		return nil
	}
	loader := cmp.Or(p.Loader, loaderOf(settings.Dataset))
	return map[string]any{
		"source_type": "public_dataset", "loader": loader, "hf_dataset_name": settings.Dataset,
		"hf_split": "train", "num_dataset_entries": trace.ParseFindings(res.Findings).Traces,
	}
}
