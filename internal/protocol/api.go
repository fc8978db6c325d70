// Package protocol knows the APIs that loadgen speaks.
package protocol

import "slices"

// An API is one way to ask a server for work.
type API struct {
	Name      string // as in Config.API
	Route     string // the path after /v1
	Backend   string // its name in a result file, which is vLLM's
	Templated bool   // the server renders the model's chat template around the prompt
}

// APIs lists them all. A route comes before any other that it ends with.
var APIs = []*API{
	{Name: "chat", Route: "/chat/completions", Backend: "openai-chat", Templated: true},
	{Name: "completions", Route: "/completions", Backend: "openai"},
}

// Find returns the API of that name, or nil.
func Find(name string) *API {
	for _, api := range APIs {
		if api.Name == name {
			return api
		}
	}
	return nil
}

// Names returns the names of the APIs, in the order for a message: the default is first.
func Names() []string {
	var names []string
	for _, api := range slices.Backward(APIs) {
		names = append(names, api.Name)
	}
	return names
}
