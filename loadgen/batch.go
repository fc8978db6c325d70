package loadgen

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

const (
	maxBatch = 1 << 16
	// A rerank query is the start of its first document, so that no two are alike.
	queryWords, maxQueryBytes = 16, 256
)

// batched reports whether the API answers a batch of inputs all at once, and generates nothing.
func (a API) batched() bool { return protocol.Batched(string(a)) }

// PrepareBatches helps a workload of single prompts to serve the embeddings and rerank APIs. It calls
// inputs for a plan with a Request, as if for the completions API, and sends those prompts size at a time.
func PrepareBatches(setup Setup, size int, inputs func(Setup) (Plan, error)) (Plan, error) {
	switch {
	case !setup.API.batched():
		return Plan{}, fmt.Errorf("the %s API takes one prompt a request: Synthetic.Batch needs Config.API embeddings or rerank", setup.API)
	case size < 0 || size > maxBatch:
		return Plan{}, fmt.Errorf("a batch of %d is not from 1 to %d", size, maxBatch)
	}
	size, ranks := max(size, 1), setup.API == Rerank
	setup.API, setup.Requests, setup.Warmup = Completions, setup.Requests*size, setup.Warmup*size
	setup.forBatches = true
	plan, err := inputs(setup)
	switch {
	case err != nil:
		return Plan{}, err
	case plan.Request == nil:
		return Plan{}, errors.New("the plan of a batch's inputs has no Request")
	case plan.Sessions > 0 && plan.Sessions < size:
		return Plan{}, fmt.Errorf("%d prompts cannot fill a batch of %d", plan.Sessions, size)
	}
	input := plan.Request
	plan.Sessions, plan.ContextNeeded = plan.Sessions/size, 0
	plan.Request = func(index int, warmup bool) Request {
		req := Request{Inputs: make([]Text, size)}
		for i := range size {
			one := input(index*size+i, warmup)
			if one.Prompt == nil {
				return one // token ids, which the API's writer refuses by name
			}
			req.Inputs[i] = one.Prompt
			req.InputTokens += one.InputTokens
			req.CachedTokens += one.CachedTokens
			req.cachedShare += one.cachedShare / float64(size)
		}
		if ranks {
			req.addQuery()
		}
		return req
	}
	plan.Settings, err = jsontext.Edit(plan.Settings, map[string]any{"batch": size}, "osl", "min_osl")
	return plan, err
}

// addQuery counts the query once, as an embedding model reads it. A cross-encoder reads it with
// each document, and then a prefix cache may hold it.
func (r *Request) addQuery() {
	query, words := queryFor(r.Inputs[0])
	r.Prompt, r.CachedTokens = query, r.CachedTokens+words*(len(r.Inputs)-1)
	if r.InputTokens > 0 {
		r.InputTokens += words
	}
}

func queryFor(document Text) (query Text, words int) {
	var start []byte
	for _, piece := range document {
		start = append(start, piece[:min(len(piece), maxQueryBytes-len(start))]...)
	}
	all := strings.Fields(strings.ToValidUTF8(string(start), ""))
	words = min(len(all), queryWords)
	return Text{strings.Join(all[:words], " ")}, words
}

// Batched reports whether the run only embedded or ranked inputs. Such a run has no output, TTFT
// or TPOT, and its figures are E2EL, input_throughput and inputs_per_second.
func (r *Result) Batched() bool {
	return r.OutputTokens == 0 && (r.Tokens.Inputs > 0 || r.Settings.API.batched())
}

var errNoTTFT = errors.New("embeddings and rerank have no TTFT or TPOT: set a goodput limit on E2EL only")
