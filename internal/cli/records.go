package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A recordsFile takes a line for each record. Each is one write, so a killed run leaves whole lines.
type recordsFile struct {
	path             string
	file             *os.File // at first nil for a pipe or a device, whose opening may block
	created, started bool
	err              error
}

// shardRecordsPath gives each shard a file of its own.
func shardRecordsPath(path string, shard loadgen.Shard) string {
	if shard.Count <= 1 || path == "" || path == console.StandardOutput {
		return path
	}
	extension := filepath.Ext(path)
	return fmt.Sprintf("%s.shard-%d-of-%d%s", strings.TrimSuffix(path, extension), shard.Index, shard.Count, extension)
}

// openRecords opens the file before the run, whose connections may take every descriptor.
func openRecords(path string) (*recordsFile, error) {
	if path == console.StandardOutput {
		return nil, errors.New("--records needs a file: standard output is for the summary or the result")
	}
	if err := files.CheckWritable(path); err != nil {
		return nil, fmt.Errorf("%w (choose another --records)", err)
	}
	_, err := os.Lstat(path)
	f := &recordsFile{path: path, created: err != nil}
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() {
		f.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	}
	return f, err
}

// write empties the file at the first record, so a run that cannot start leaves an old one whole.
func (f *recordsFile) write(record loadgen.Record) {
	switch {
	case f.started:
	case f.file == nil:
		f.file, f.err = os.Create(f.path)
	default:
		f.err = f.file.Truncate(0)
	}
	f.started = true
	if f.err == nil {
		f.err = json.NewEncoder(f.file).Encode(record)
	}
}

func (f *recordsFile) close() error {
	if f.file != nil {
		f.err = errors.Join(f.err, f.file.Close())
	}
	if f.err != nil {
		return fmt.Errorf("the records are not whole: %w", f.err)
	}
	if f.created && !f.started {
		return os.Remove(f.path)
	}
	return nil
}
