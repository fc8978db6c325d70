package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/atomicfile"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A disk may fall this many records behind before it holds requests up.
const recordsBacklog = 4096

// A recordsFile writes records as they come, off the goroutines that send requests.
type recordsFile struct {
	path    string
	pending chan loadgen.Record
	done    chan error
}

// newRecordsFile returns nil for an empty path. Each shard gets a file of its own.
func newRecordsFile(path string, shard loadgen.Shard) (*recordsFile, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // no file was asked for
	}
	if path == standardOutput {
		return nil, errors.New("--records needs a file: standard output is for the summary or the result")
	}
	if shard.Count > 1 {
		extension := filepath.Ext(path)
		path = fmt.Sprintf("%s.shard-%d-of-%d%s", strings.TrimSuffix(path, extension), shard.Index, shard.Count, extension)
	}
	if err := atomicfile.Check(path); err != nil {
		return nil, fmt.Errorf("%w (choose another --records)", err)
	}
	f := &recordsFile{path: path, pending: make(chan loadgen.Record, recordsBacklog), done: make(chan error, 1)}
	go func() {
		err := f.copy()
		for range f.pending {
			continue // a failed disk must not stall the run
		}
		f.done <- err
	}()
	return f, nil
}

func (f *recordsFile) write(record loadgen.Record) { f.pending <- record }

// copy creates the file at the first record, so a run that cannot start leaves an old one whole.
func (f *recordsFile) copy() (err error) {
	record, ok := <-f.pending
	if !ok {
		return nil
	}
	file, err := os.Create(f.path)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	buffer := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffer)
	for ; ok && err == nil; record, ok = <-f.pending {
		// Flushing between records keeps every line whole, should the process be killed.
		if err = encoder.Encode(record); err == nil && (len(f.pending) == 0 || buffer.Available() < buffer.Size()/2) {
			err = buffer.Flush()
		}
	}
	return cmp.Or(err, buffer.Flush())
}

func (f *recordsFile) close() error {
	if f == nil {
		return nil
	}
	close(f.pending)
	if err := <-f.done; err != nil {
		return fmt.Errorf("the records are not whole: %w", err)
	}
	return nil
}
