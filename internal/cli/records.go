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

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A disk may fall this many records behind before it holds requests up.
const recordsBacklog = 4096

// A recordsFile writes records as they come, off the goroutines that send requests.
type recordsFile struct {
	path    string
	file    *os.File // nil for a pipe or a device, whose opening may block
	created bool
	pending chan loadgen.Record
	done    chan error
}

// shardRecordsPath gives each shard a file of its own.
func shardRecordsPath(path string, shard loadgen.Shard) string {
	if shard.Count <= 1 || path == "" || path == standardOutput {
		return path
	}
	extension := filepath.Ext(path)
	return fmt.Sprintf("%s.shard-%d-of-%d%s", strings.TrimSuffix(path, extension), shard.Index, shard.Count, extension)
}

// newRecordsFile returns nil for an empty path.
func newRecordsFile(path string) (*recordsFile, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // no file was asked for
	}
	if path == standardOutput {
		return nil, errors.New("--records needs a file: standard output is for the summary or the result")
	}
	f := &recordsFile{path: path, pending: make(chan loadgen.Record, recordsBacklog), done: make(chan error, 1)}
	if err := f.reserve(); err != nil {
		return nil, fmt.Errorf("%w (choose another --records)", err)
	}
	go func() {
		err := f.copy()
		for range f.pending {
			continue // a failed disk must not stall the run
		}
		f.done <- err
	}()
	return f, nil
}

// reserve opens the file before the run, whose connections may take every descriptor.
func (f *recordsFile) reserve() error {
	if err := files.CheckWritable(f.path); err != nil {
		return err
	}
	_, err := os.Lstat(f.path)
	f.created = err != nil
	info, err := os.Stat(f.path)
	if err != nil || info.Mode().IsRegular() {
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o666)
	}
	return err
}

// release undoes reserve.
func (f *recordsFile) release() error {
	if f.file == nil {
		return nil
	}
	if err := f.file.Close(); err != nil || !f.created {
		return err
	}
	return os.Remove(f.path)
}

func (f *recordsFile) write(record loadgen.Record) { f.pending <- record }

// copy empties the file at the first record, so a run that cannot start leaves an old one whole.
func (f *recordsFile) copy() (err error) {
	record, ok := <-f.pending
	if !ok {
		return f.release()
	}
	if f.file == nil {
		f.file, err = os.Create(f.path)
	} else {
		err = f.file.Truncate(0)
	}
	defer func() { err = cmp.Or(err, f.file.Close()) }()
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(f.file)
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
