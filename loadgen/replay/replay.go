// Package replay sends recorded traffic with its lengths, its delays and its shared prefixes.
// Weka traces play as trees of conversations, and Mooncake traces and production logs at their timestamps.
//
// [Load] a recording, and give [loadgen.Run] the Config that [Recording.Configure] returns.
// The result's Findings count the traces, plays, context overflows and ideal cache hits.
package replay

import (
	"context"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// A Source says where recorded traffic is. Its format is told by content.
type Source struct {
	// Path is a file, a folder or, if there is none of that name, a dataset on the Hugging Face hub.
	Path string
	// Hub fetches a dataset. Nil means [hub.FromEnv].
	Hub *hub.Client

	// Columns are for a log, in CSV or JSON Lines, whose columns do not have the usual names.
	Columns Columns
	// TimeUnit is that of a timestamp that is a bare number, and BlockSize the tokens for each
	// of a trace's ids. Zero means that it is worked out, or else asked for in an error.
	TimeUnit  time.Duration
	BlockSize int
}

// Columns name a log's columns. An empty one is found by the names that Azure, BurstGPT, LiteLLM
// and OpenAI use. Session and Class are optional, and "none" leaves them unread.
type Columns struct {
	Time          string
	Input, Output string // tokens in the whole prompt, and in the reply
	Session       string // rows that share it are the turns of a conversation
	Class         string // each value gets figures of its own
}

// A Recording is traffic that is ready to be replayed. It comes from [Load], and any number
// of runs can share it.
type Recording struct{ corpus *player.Corpus }

// Load reads and checks a source. An error in it names the file, the line and the field.
// A long log is kept in temporary files, which go when the Recording is garbage collected.
func Load(ctx context.Context, source Source) (*Recording, error) {
	if source.Hub == nil {
		source.Hub = new(hub.FromEnv())
	}
	format := trace.Format{Columns: trace.Columns(source.Columns), TimeUnit: source.TimeUnit, BlockSize: source.BlockSize}
	corpus, err := player.Load(ctx, source.Path, format, *source.Hub)
	if err != nil {
		return nil, err
	}
	return &Recording{corpus}, nil
}

// String says what the recording holds, such as "8 Weka traces with 200 requests".
func (r *Recording) String() string { return r.corpus.String() }

// Options say how a recording is played. The zero value plays it as it was recorded.
type Options struct {
	// Finder finds the tokenizer that picks words of one token each. With none, prompts are
	// common words and their lengths are approximate.
	Finder *loadgen.TokenizerFinder
	// Once plays each trace once, even if there is time for more. So does a Config with
	// neither Duration nor Requests, unless AgentX is set.
	Once bool
	// Speed divides every delay, and IdleCap. Zero means 1.
	Speed float64
	// MaxContext drops the traces that have a request of more tokens, in and out. Zero keeps all.
	MaxContext int
	// IdleCap cuts the pauses of a Weka trace. Zero means no limit, or five minutes with AgentX.
	IdleCap time.Duration
	// SessionHeaders each carry a conversation's id, as X-Correlation-ID always does.
	SessionHeaders []string
	// AgentX applies InferenceX's rules to Weka traces: each of Config.Concurrency lanes joins a
	// trace midway, warms the server's cache, and plays one trace after another for Config.Duration.
	AgentX bool
}

// Configure returns cfg with the recording as its Workload. Weka traces make a zero API mean
// chat. AgentX has its own values for a zero Duration, Grace, Seed, MaxErrorRate and
// Temperature; to run with one of the first four at zero, set it afterwards.
func (r *Recording) Configure(cfg loadgen.Config, options Options) loadgen.Config {
	w := player.Workload{
		Corpus:     r.corpus,
		Finder:     options.Finder,
		Once:       options.Once,
		Speed:      options.Speed,
		MaxContext: options.MaxContext,
		IdleCap:    options.IdleCap,
		Affinity:   player.Affinity{Headers: options.SessionHeaders},
	}
	if options.AgentX {
		w.Scenario = player.AgentX()
		w.Scenario.AbortErrorRate = max(w.Scenario.AbortErrorRate, cfg.MaxErrorRate)
	}
	return w.Configure(cfg)
}
