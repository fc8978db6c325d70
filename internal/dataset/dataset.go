// Package dataset reads files of prompts: JSON Lines or one JSON array, whose entries have any of
// the shapes in shapes.go.
package dataset

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A Kind says what an entry holds.
type Kind int

// The kinds of entry.
const (
	Text     Kind = iota // one text
	IDs                  // a list of token ids
	Messages             // messages, as the chat API takes them
	ShareGPT             // a recorded conversation, which may be empty; by custom only its opening is sent
	Turns                // a user's turns, which their makers would send one after another
)

// An Entry is one line of a file, or one element of its array.
type Entry struct {
	Line     int // where it starts, from 1
	Kind     Kind
	Text     string
	IDs      []int
	Messages []Message // ShareGPT's speakers are renamed user, assistant and system
	System   string    // from a column of its own
	Images   []string  // URLs or paths, from a column of their own
	Reply    string    // the recorded answer

	Fields map[string]any  // of the request's body, such as tools and temperature
	Tools  *protocol.Tools // Fit moves them here, if they are all functions
	Unsent []string        // names what may change the work, and has no place in a request

	InputTokens, OutputTokens int  // zero when the entry does not say
	Warmup                    bool // it is marked as not to be measured
}

// Entries yields the entries of a file in order, holding one at a time. The file may be
// gzipped or in UTF-16, and up to 8 GiB of text. An error is the last element, and names
// the file and the line.
func Entries(path string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := Scan(path, func(line int, value gjson.Result) error {
			entry, err := parse(value)
			entry.Line = line
			if err != nil {
				return err
			}
			if !yield(entry, nil) {
				return errStop
			}
			return nil
		})
		if errors.Is(err, errNotObject) {
			err = fmt.Errorf(`%w: write {"prompt": "…"}`, err)
		}
		if err != nil && !errors.Is(err, errStop) {
			yield(Entry{}, err)
		}
	}
}

var errStop = errors.New("the caller has read enough")
