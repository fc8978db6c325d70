package player

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// A Corpus is a set of traces in memory. Any number of runs can share one.
type Corpus struct {
	*trace.Corpus
	Dataset string // its name on the hub; empty for local files
}

// usualFile is where the published corpora keep their traces.
const usualFile = "traces.jsonl"

var datasetName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?$`)

// Load reads a file or a folder or, if there is none of that name, a dataset on the hub.
func Load(ctx context.Context, source string, format trace.Format, client hub.Client) (*Corpus, error) {
	_, missing := os.Stat(source)
	namesFile := files.IsJSONName(source) || strings.Contains(strings.ToLower(source), ".csv")
	if !errors.Is(missing, fs.ErrNotExist) || !datasetName.MatchString(source) || namesFile {
		traces, err := trace.Read(ctx, format, source)
		if err != nil {
			return nil, err
		}
		return &Corpus{Corpus: traces}, nil
	}
	paths, err := download(ctx, source, client)
	if err != nil {
		return nil, fmt.Errorf("%s is no file or folder here, and as a dataset: %w", source, err)
	}
	traces, err := trace.Read(ctx, format, paths...)
	if err != nil {
		return nil, err
	}
	return &Corpus{Corpus: traces, Dataset: source}, nil
}

// download returns the cached paths of a dataset's trace files.
func download(ctx context.Context, dataset string, client hub.Client) ([]string, error) {
	paths, err := client.DatasetFiles(ctx, dataset)
	if errors.Is(err, hub.ErrNotFound) { // or a mirror that lists nothing
		if file, missing := client.DatasetFile(ctx, dataset, usualFile); missing == nil {
			return []string{file}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, func(file string) bool {
		return !files.IsJSONName(file) || strings.HasPrefix(path.Base(file), "dataset_info")
	})
	// Beside JSON Lines, a plain JSON file is statistics or other metadata.
	isLines := func(file string) bool { return strings.Contains(path.Base(file), ".jsonl") }
	if slices.ContainsFunc(paths, isLines) {
		paths = slices.DeleteFunc(paths, func(file string) bool { return !isLines(file) })
	}
	if len(paths) == 0 {
		return nil, errors.New("it has no .json or .jsonl file")
	}
	for i, file := range paths {
		if paths[i], err = client.DatasetFile(ctx, dataset, file); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (c *Corpus) hasMessages() bool {
	return slices.ContainsFunc(c.Arrivals, func(rows trace.Arrival) bool {
		return slices.ContainsFunc(rows, func(row *trace.Row) bool { return row.Messages != nil })
	})
}

// String says what the corpus holds, such as "8 Weka traces with 200 requests".
func (c *Corpus) String() string {
	if c.Requests > 0 {
		text := "a Mooncake trace"
		if c.Log != nil {
			text = "a log"
		}
		sessions := c.Sessions().Len()
		return text + " with " + display.Plural(c.Requests, "request") +
			display.OnlyIf(sessions < c.Requests, " in "+display.Plural(sessions, "session")) +
			display.OnlyIf(c.Span > 0, " over "+display.Duration(c.Span)) +
			display.OnlyIf(c.Log == nil && c.BlockSize != trace.MooncakeBlockSize, fmt.Sprintf(", with blocks of %d tokens", c.BlockSize))
	}
	requests := 0
	for _, t := range c.Traces {
		for range t.Requests() {
			requests++
		}
	}
	if len(c.Traces) == 1 {
		return fmt.Sprintf("a Weka trace with %d requests", requests)
	}
	return fmt.Sprintf("%d Weka traces with %d requests", len(c.Traces), requests)
}
