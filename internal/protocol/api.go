// Package protocol knows the APIs that loadgen speaks. A [BodyWriter] writes their requests, and a
// [Decoder] reads their replies. Each API is one file, and one entry in [APIs].
package protocol

import "slices"

// An API is one way to ask a server for work.
type API struct {
	Name      string // as in Config.API
	Route     string // the path after /v1
	Backend   string // its name in a result file, which is vLLM's
	Templated bool   // the server renders the model's chat template around the prompt

	lengthField  string                                             // limits the output
	ownedFields  []string                                           // an extra body may not set these
	fields       func(Options) map[string]any                       // sent with every request
	appendPrompt func(body []string, req Request) ([]string, error) // appends the body's last members
	format       replyFormat
}

// APIs lists them all. A route comes before any other that it ends with.
var APIs = []*API{chat, completions}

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
