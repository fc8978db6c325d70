// Package traffic describes load as production has it: lengths that vary, conversations, a mix
// of classes that each have their own SLO, and stages over time.
//
// [Load] reads a traffic file, and a [Mix] of classes is a [loadgen.Workload].
package traffic

import (
	"net/http"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A File is what a traffic file holds.
type File struct {
	Classes Mix
	// Stages and Burstiness mean what they do in [loadgen.Config]. Zero means that the file has none.
	Stages     []loadgen.Stage
	Burstiness float64
}

// A Mix is a workload whose sessions are shared among up to 64 classes. What a session sends
// depends only on the seed, the salt, its index and the server's replies.
type Mix []Class

// A Class is one kind of session. Its zero value sends what a zero [loadgen.Synthetic] does.
type Class struct {
	// Name must be unique, and may be empty only in a mix of one.
	Name string
	// Share is the class's weight among the sessions, on any scale. Zero means 1.
	Share float64

	// These, if set, replace those in the [loadgen.Config].
	API                loadgen.API
	Model              string
	NoStream, AllowEOS *bool
	MaxTokensField     string
	// SLO is what the class's own figures must meet, as for [loadgen.Result.Check].
	SLO string
	// Header and ExtraBody go with each request, as in [loadgen.Request].
	Header    http.Header
	ExtraBody map[string]any

	// ISL is what each turn adds to the prompt, with the chat template's marks, and OSL is the length
	// of each reply. A zero one means that in Prompts.
	ISL, OSL Distribution[int]
	// Turns is the number of requests in a session. Each holds the earlier ones and the server's
	// replies to them. Zero means 1.
	Turns Distribution[int]
	// Think is the pause between a reply and the next turn.
	Think Distribution[time.Duration]
	// SystemLen is the length of a system prompt that sessions share, besides ISL.
	// Prompts.Prefixes says how many different ones there are.
	SystemLen int
	// Prompts has the tokenizer, the chat template and the rest of how prompts are made.
	Prompts loadgen.Synthetic
	// Dataset names a file whose prompts are sent in place of generated ones, as by [loadgen.Dataset].
	Dataset string

	toolsFile string // that a traffic file named
}

// Inputs returns the paths of the datasets and tools that the file names.
func (f File) Inputs() (paths []string) {
	for _, c := range f.Classes {
		paths = append(paths, c.Dataset, c.toolsFile)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
