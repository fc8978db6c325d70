package protocol

var rerank = &API{
	Name: "rerank", Route: "/rerank", Backend: "vllm-rerank", Batched: true, Ranks: true,
	ownedFields: []string{"query", "documents"}, appendPrompt: ranking("query", "documents", `"`, `"`), format: scores,
	fields: modelAnd(map[string]any{"return_documents": false}),
	Dialects: []*API{
		rerankDialect("/v2/rerank", "query", "documents", `"`, `"`),       // Cohere's, which has no return_documents
		rerankDialect("/score", "text_1", "text_2", `"`, `"`),             // vLLM's
		rerankDialect("/ranking", "query", "passages", `{"text":"`, `"}`), // NVIDIA NIM's
	},
}

// RerankTexts is the dialect of Text Embeddings Inference, whose route others have too.
var RerankTexts = rerankDialect("/rerank", "query", "texts", `"`, `"`)

var scores = results{noun: "score", valid: isNumber}

func rerankDialect(route, query, documents, before, after string) *API {
	return &API{
		Name: "rerank", Route: route, Batched: true, Ranks: true, ownedFields: []string{query, documents},
		appendPrompt: ranking(query, documents, before, after), format: scores, fields: modelAnd(nil),
	}
}

// ranking returns a writer of a query and documents under their keys, each text between before and after.
func ranking(query, documents, before, after string) func([]string, Request) ([]string, error) {
	query, documents = `"`+query+`":`+before, after+`,"`+documents+`":`
	return func(body []string, req Request) ([]string, error) {
		return appendList(appendText(body, query, req.Prompt, documents), before, req.Inputs, after), nil
	}
}
