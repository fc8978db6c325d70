// Package textfile reads text as people save it: gzipped or not, in UTF-8 or UTF-16,
// with or without a byte order mark. Every read has a size limit.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of the file at path, as UTF-8. It fails past limit bytes.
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
	if startsWith(in, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(unzipped, 64<<10)
	}
	switch {
	case startsWith(in, "\xef\xbb\xbf"):
		_, err := in.Discard(3)
		return in, err
	case startsWith(in, "\xff\xfe"), startsWith(in, "\xfe\xff"):
		return transform.NewReader(in, unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder()), nil
	}
	return in, nil
}

func startsWith(in *bufio.Reader, prefix string) bool {
	head, _ := in.Peek(len(prefix)) // a failure comes back at the next read
	return bytes.Equal(head, []byte(prefix))
}

type reader struct {
	text        io.Reader
	file        *os.File
	read, limit int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.text.Read(p)
	if r.read += int64(n); r.read > r.limit {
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
