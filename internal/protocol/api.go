// Package protocol knows the APIs that loadgen speaks. A [BodyWriter] writes their requests, and a
// [Decoder] reads their replies. Each API is one file, and one entry in [APIs].
package protocol

import "strings"

// An API is one way to ask a server for work.
type API struct {
	Name    string // as in Config.API
	Route   string // the path after /v1
	Backend string // its name in a result file, which is vLLM's

	Header   [][2]string // every request needs these
	Batched  bool        // it answers a batch of inputs all at once, and generates nothing
	Ranks    bool        // a batch has a query
	Dialects []*API      // other servers' forms of it, which a URL that ends in their route selects

	templated     bool     // the server renders the chat template
	lengthField   string   // limits the output
	floorField    string   // if set, it forces the output's length in place of ignore_eos
	defaultLength int      // if set, the API refuses a request without a length
	ownedFields   []string // an extra body may not set these
	// fields returns the members that every body has, and appendPrompt appends the last ones.
	fields       func(Options) map[string]any
	appendPrompt func(body []string, req Request) ([]string, error)
	format       replyFormat
}

// APIs lists them all, the default first.
var APIs = []*API{completions, chat, responses, messages, embeddings, rerank}

// Find returns the API of that name, or nil.
func Find(name string) *API {
	for _, api := range APIs {
		if api.Name == name {
			return api
		}
	}
	return nil
}

// AtPath returns the API or dialect with the longest route that path ends in, or nil.
func AtPath(path string) (found *API) {
	for _, row := range APIs {
		for _, api := range append([]*API{row}, row.Dialects...) {
			if strings.HasSuffix(path, api.Route) && (found == nil || len(api.Route) > len(found.Route)) {
				found = api
			}
		}
	}
	return found
}

// Batched reports whether the API of that name answers batches, and generates nothing.
func Batched(name string) bool {
	api := Find(name)
	return api != nil && api.Batched
}

// Templated reports whether the server renders the chat template on the API of that name.
func Templated(name string) bool {
	api := Find(name)
	return api != nil && api.templated
}

// Names returns the names of the APIs, in the order for a message: the default is first.
func Names() []string {
	var names []string
	for _, api := range APIs {
		names = append(names, api.Name)
	}
	return names
}
