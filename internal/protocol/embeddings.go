package protocol

var embeddings = &API{
	Name: "embeddings", Route: "/embeddings", Backend: "openai-embeddings", Batched: true,
	ownedFields: []string{"input"}, appendPrompt: inputsIn(`"input":`), format: vectors,
	// OpenAI's SDKs ask for base64, which costs a server far less than spelling out floats.
	fields: modelAnd(map[string]any{"encoding_format": "base64"}),
	Dialects: []*API{{ // Text Embeddings Inference's own
		Name: "embeddings", Route: "/embed", Batched: true,
		ownedFields: []string{"inputs"}, appendPrompt: inputsIn(`"inputs":`), format: vectors, fields: modelAnd(nil),
	}},
}

var vectors = results{noun: "vector", valid: isVector}

// inputsIn returns a writer of a batch under a key.
func inputsIn(key string) func([]string, Request) ([]string, error) {
	return func(body []string, req Request) ([]string, error) {
		return appendList(append(body, key), `"`, req.Inputs, `"`), nil
	}
}

// isVector reads a value, and reports whether it is base64, numbers or a list of those, one for
// each token. Servers write NaN as null.
func isVector(s *jsonScanner) bool {
	if s.peek() != '[' {
		return len(unquoted(s.skip())) > 0
	}
	size, whole := 0, true
	for range s.elements {
		size++
		if s.peek() == '[' {
			whole = isVector(s) && whole
		} else {
			whole = isNumber(s) && whole
		}
	}
	return size > 0 && whole
}
