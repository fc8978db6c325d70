// Package files reads text as people save it, and writes files that are either whole or untouched.
package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of the file at path, as UTF-8. The file may be gzipped, and may
// start with a byte order mark. Reading fails past limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	text, err := Open(path, limit)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	var all bytes.Buffer
	if info, err := os.Stat(path); err == nil { // growing step by step would copy a large file several times
		all.Grow(int(min(info.Size(), limit)) + bytes.MinRead)
	}
	if _, err := all.ReadFrom(text); err != nil {
		return nil, err
	}
	return all.Bytes(), nil
}

// Open is like Read, for files too large to hold. Errors from reading name the file.
func Open(path string, limit int64) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := decode(file)
	if err != nil {
		_ = file.Close()
		return nil, named(path, err)
	}
	return &reader{text: text, file: file, limit: limit}, nil
}

func decode(raw io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(raw, 64<<10)
	var text io.Reader = in
	if head, _ := in.Peek(2); string(head) == "\x1f\x8b" { // a failure comes back at the next read
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		text = unzipped
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
}

type reader struct {
	text        io.Reader
	file        *os.File
	read, limit int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.text.Read(p)
	r.read += int64(n)
	if r.read > r.limit {
		return 0, fmt.Errorf("%s: larger than the limit of %g MiB", r.file.Name(), float64(r.limit)/(1<<20))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = named(r.file.Name(), err)
	}
	return n, err
}

func (r *reader) Close() error { return r.file.Close() }

func named(path string, err error) error {
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// IsJSONName reports whether a name is that of a JSON or JSON Lines file, gzipped or not, that is not hidden.
func IsJSONName(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return !strings.HasPrefix(filepath.Base(name), ".") && slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension)
}
