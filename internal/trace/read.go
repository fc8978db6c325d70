package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// Limits, each far above the largest published corpus.
const (
	maxFile   = 64 << 30
	maxObject = 256 << 20 // one trace or row, without its block ids
	maxTokens = 1 << 24   // of one prompt or reply
	maxTime   = 3e9 * time.Second
)

// A Format says what files do not say of themselves. What is zero is worked out.
type Format struct {
	Columns   Columns       // with any, the files are logs
	TimeUnit  time.Duration // of a log's or a Mooncake trace's timestamps
	BlockSize int
}

// Read reads files, or the JSON, JSON Lines and CSV files in folders, and tells the format by
// content. Everything is checked: an error names the file, the line, the request and the field.
func Read(ctx context.Context, format Format, paths ...string) (*Corpus, error) {
	if format.TimeUnit < 0 || format.BlockSize < 0 || format.BlockSize > maxTokens {
		return nil, fmt.Errorf("Source.TimeUnit and Source.BlockSize must not be negative, and a block has at most %d tokens", maxTokens)
	}
	r := reader{Format: format, files: map[string]string{}, arrivals: arrivals{Format: format}}
	for _, path := range paths {
		paths, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range paths {
			if file != path && csvName.MatchString(file) && (len(r.files) > 0 || r.mooncakeFile != "") {
				continue // beside traces, a table is their statistics
			}
			if err := r.readFile(ctx, file); err != nil {
				return nil, err
			}
		}
	}
	corpus := r.corpus // a copy, so that the reader's tables can be freed
	if err := r.finish(&corpus); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(r.mooncakeFile, r.logFile, strings.Join(paths, ", ")), err)
	}
	return &corpus, nil
}

func (r *reader) finish(c *Corpus) error {
	c.Digest = fmt.Sprintf("%016x", r.digest)
	switch {
	case r.log != nil && (len(r.files) > 0 || r.mooncakeFile != ""):
		return errors.New("the folder holds both logs and traces: replay them separately")
	case r.log != nil && r.BlockSize != 0:
		return errors.New("a log has no block ids: give no Source.BlockSize")
	case r.log != nil:
		return r.log.finish(c)
	case r.mooncakeFile != "":
		return r.arrivals.finish(c)
	case len(c.Traces) == 0:
		return errors.New("holds no requests")
	case r.TimeUnit != 0 && r.TimeUnit != time.Second:
		return errors.New("a Weka trace counts seconds: give no Source.TimeUnit")
	case r.misfits > 0:
		c.warn("block_size_assumed", "in %s, the hash_ids do not fit the block_size: if it is wrong, give Source.BlockSize", display.Plural(r.misfits, "trace"))
	}
	return nil
}

var csvName = regexp.MustCompile(`(?i)\.[ct]sv(\.gz)?$`)

// filesAt returns a file, or those in a folder with the tables last.
func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var paths, tables []string
	for _, entry := range entries {
		if !entry.IsDir() && files.IsJSONName(entry.Name()) {
			paths = append(paths, filepath.Join(path, entry.Name()))
		} else if !entry.IsDir() && csvName.MatchString(entry.Name()) && entry.Name()[0] != '.' {
			tables = append(tables, filepath.Join(path, entry.Name()))
		}
	}
	paths = append(paths, tables...)
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s: the folder holds no .json, .jsonl or .csv file", path)
	}
	return paths, nil
}

type reader struct {
	Format
	corpus       Corpus
	digest       uint64
	files        map[string]string // by trace id
	arrivals     arrivals
	mooncakeFile string
	log          *logReader
	logFile      string
	misfits      int // Weka traces whose ids do not fit their block size
}

func (r *reader) readFile(ctx context.Context, file string) error {
	text, err := files.Open(file, maxFile)
	if err != nil {
		return err
	}
	defer text.Close()
	s := newScanner(text)
	if head, _ := s.in.Peek(s.in.Size()); isLog(head) || r.Columns != (Columns{}) { // a failure comes back at the next read
		if r.log == nil {
			r.log, r.logFile = newLogReader(r.Format), file
		}
		if err := r.log.read(ctx, s.in); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		return nil
	}
	for count := 0; ctx.Err() == nil; count++ {
		raw, line, err := s.next()
		switch {
		case errors.Is(err, io.EOF) && count == 0:
			return fmt.Errorf("%s: holds no requests", file)
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			var o object
			o, line, err = parse(raw, line, s.lists)
			if err == nil {
				err = r.add(o, file, s.tree)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: line %d: %w", file, line, err)
		}
	}
	return context.Cause(ctx)
}

func (r *reader) add(o object, file string, ids prefixTree) error {
	var err error
	switch {
	case slices.ContainsFunc([]string{"requests", "block_size", "hash_id_scope"}, o.has) && !o.has("input_length"):
		err = r.addTrace(o, file)
		clear(ids) // they mean nothing in the next trace
	case r.mooncakeFile == file, slices.ContainsFunc([]string{"input_length", "output_length", "hash_ids", "text_input", "messages", "parent_chat_id"}, o.has):
		err = r.addRow(o, file)
	default:
		err = errors.New(`neither a Weka trace (with "id", "block_size" and "requests") nor a Mooncake row (with "input_length" and "output_length")`)
	}
	r.digest = splitmix.Mix(r.digest, o.doc.digest)
	return err
}

func (r *reader) addTrace(o object, file string) error {
	if r.mooncakeFile != "" {
		return fmt.Errorf("a Weka trace, but %s has Mooncake rows: replay them separately", r.mooncakeFile)
	}
	t := readWeka(o, r.BlockSize)
	if 2*o.doc.ids > 3*o.doc.blocks || 3*o.doc.ids < 2*o.doc.wholeBlocks {
		r.misfits++
	}
	if first, twice := r.files[t.ID]; twice {
		o.fail("id", "already used in %s", first)
	}
	switch {
	case o.doc.err != nil && t.ID == "":
		return o.doc.err
	case o.doc.err != nil:
		return fmt.Errorf("trace %.80q: %w", t.ID, o.doc.err)
	case len(t.Main.Requests)+len(t.Subagents) == 0:
		r.corpus.Empty++
	default:
		r.corpus.Traces = append(r.corpus.Traces, t)
	}
	r.files[t.ID] = file
	return nil
}

func (r *reader) addRow(o object, file string) error {
	switch {
	case len(r.files) > 0:
		return errors.New("a Mooncake row among Weka traces: replay them separately")
	case r.mooncakeFile != "" && r.mooncakeFile != file:
		return fmt.Errorf("a second Mooncake trace after %s: each has its own clock and ids, so replay one file at a time", r.mooncakeFile)
	}
	r.mooncakeFile = file
	r.arrivals.add(o)
	return o.doc.err
}
