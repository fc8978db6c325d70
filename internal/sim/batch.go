package sim

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const vectorSize = 256

// Every input has the same vector, in either of its spellings.
var (
	floatVector     = "[" + strings.Repeat("0.0625,", vectorSize-1) + "0.0625]"
	packedVector, _ = binary.Append(nil, binary.LittleEndian, slices.Repeat([]float32{0.0625}, vectorSize))
	base64Vector    = quote(base64.StdEncoding.EncodeToString(packedVector))
)

// batch is the format of embeddings and rerank. The engine takes a batch as one prompt, and
// answers it with the step that ends it.
type batch struct{ *reply }

// parseBatch reads the inputs. A reranker reads the query once for each.
func (s *Server) parseBatch(j *job, fields object) *refusal {
	name, query := "input", ""
	if j.route == rerankRoute {
		name, query = "documents", fields["query"].Str+"\n"
	}
	inputs := fields[name].Array()
	if len(inputs) == 0 || query == "\n" {
		return refuse(http.StatusBadRequest, "The request needs some %s, and a query to rerank.", name)
	}
	for _, input := range inputs {
		if input.Type != gjson.String || input.Str == "" {
			return refuse(http.StatusBadRequest, "%s must be texts, and none empty.", name)
		}
		ids := s.opts.Tokenizer.encode(query+input.Str, true)
		if _, refused := s.opts.Dialect.fit(len(ids)-1, 1, s.opts.ContextLength); refused != nil {
			return refused
		}
		j.prompt = append(j.prompt, ids...)
	}
	j.stream, j.output, j.results = false, 1, len(inputs)
	j.base64 = fields["encoding_format"].Str == "base64"
	if best := int(fields["top_n"].Int()); j.route == rerankRoute && best > 0 {
		j.results = min(j.results, best)
	}
	return nil
}

func (r batch) wholeBody() string {
	results := r.results
	if r.finishReason() != "length" { // the faults that cut a reply short
		results = r.planned * results / 2
	}
	key, member, vector := "data", `"object":"embedding","embedding":`, floatVector
	if r.base64 {
		vector = base64Vector
	}
	bare := r.route == rerankRoute && r.opts.Dialect == SGLang
	if bare {
		member = `"score":`
	} else if r.route == rerankRoute {
		key, member = "results", `"relevance_score":`
	}
	items := make([]string, results)
	for i := range items {
		if r.route == rerankRoute {
			vector = strconv.FormatFloat(1/float64(i+2), 'f', -1, 32)
		}
		items[i] = `{"index":` + strconv.Itoa(i) + "," + member + vector + "}"
	}
	list, usage := "["+strings.Join(items, ",")+"]", ""
	if bare {
		return list
	}
	if !r.opts.has(NoUsage) {
		usage = fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"total_tokens":%[1]d}`, r.promptTokens)
	}
	return fmt.Sprintf(`{"object":"list","model":%s,%q:%s%s}`, quote(r.model), key, list, usage)
}
