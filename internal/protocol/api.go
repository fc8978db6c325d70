// Package protocol knows the APIs that loadgen speaks. A [BodyWriter] writes their requests, and a
// [Decoder] reads their replies. Each API is one file, and one entry in [APIs].
package protocol

import "slices"

// An API is one way to ask a server for work.
type API struct {
	Name    string // as in Config.API
	Route   string // the path after /v1
	Backend string // its name in a result file, which is vLLM's

	templated   bool     // the server renders the chat template
	lengthField string   // limits the output
	ownedFields []string // an extra body may not set these
	// fields returns the members that every body has, and appendPrompt appends the last ones.
	fields       func(Options) map[string]any
	appendPrompt func(body []string, req Request) ([]string, error)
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

// Templated reports whether the server renders the chat template on the API of that name.
func Templated(name string) bool {
	api := Find(name)
	return api != nil && api.templated
}

// Names returns the names of the APIs, in the order for a message: the default is first.
func Names() []string {
	var names []string
	for _, api := range slices.Backward(APIs) {
		names = append(names, api.Name)
	}
	return names
}
