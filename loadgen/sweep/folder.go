package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/filelock"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A folder has no index: a point is finished when its result is there and valid.
type folder struct {
	dir  string
	lock *os.File
}

func openFolder(dir string) (*folder, error) {
	path := filepath.Join(dir, ".lock")
	if err := files.CheckWritable(path); err != nil {
		return nil, fmt.Errorf("cannot save results in %s (%w): give another --out-dir", dir, errors.Unwrap(err))
	}
	lock, err := filelock.Try(path)
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("another sweep is using %s (%s): wait for it, or give another --out-dir", dir, holder(path))
	} else if err != nil {
		return nil, err
	}
	if host, _ := os.Hostname(); lock.Truncate(0) == nil {
		fmt.Fprintf(lock, "process %d on %s\n", os.Getpid(), host)
	}
	return &folder{dir, lock}, nil
}

func holder(lockPath string) string {
	file, err := os.Open(lockPath)
	if err != nil {
		return "it is locked"
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 200)) // it only adds to a message
	return "locked by " + strings.TrimSpace(string(text))
}

func (f *folder) close() { _ = f.lock.Close() }

func (f *folder) resultPath(p Point) string { return filepath.Join(f.dir, p.Name+".json") }
func (f *folder) rowPath(p Point) string    { return filepath.Join(f.dir, "agg_"+p.Name+".json") }

func (f *folder) read(p Point) (*loadgen.Result, error) {
	if _, err := os.Stat(f.resultPath(p)); err != nil {
		return nil, err
	}
	return saved.ReadResult(f.resultPath(p))
}

// save keeps what the point had before. A row that was collected goes first, since it
// cannot be made again; any other follows the result, from which a later sweep can make it.
func (f *folder) save(p Point, res *loadgen.Result, asked order, collected RowFunc) error {
	if err := addFinding(res, "sweep", asked); err != nil {
		return err
	}
	err := errors.Join(f.retire(f.rowPath(p)), f.retire(f.resultPath(p)))
	if err == nil && collected != nil && res.Valid() {
		err = writeJSON(f.rowPath(p), collected(res))
	}
	if err == nil {
		err = writeJSON(f.resultPath(p), res)
	}
	if err != nil {
		return rescue(p, res, err)
	}
	return f.restoreRow(p, res)
}

// restoreRow writes the row of a valid fixed-length point, unless it is there.
func (f *folder) restoreRow(p Point, res *loadgen.Result) error {
	if p.Job == nil || p.Job.Scenario != inferencex.FixedLength || !res.Valid() || exists(f.rowPath(p)) {
		return nil
	}
	file, err := json.Marshal(res)
	if err != nil {
		return err
	}
	row, err := p.Job.Aggregate(file)
	if err != nil {
		return err
	}
	return writeJSON(f.rowPath(p), row)
}

// retire moves a file, if it is there, to where no reader of the folder will count it.
func (f *folder) retire(path string) error {
	if !exists(path) {
		return nil
	}
	attic := filepath.Join(f.dir, saved.Superseded)
	if err := os.MkdirAll(attic, 0o755); err != nil {
		return err
	}
	for n := 1; ; n++ {
		if target := filepath.Join(attic, fmt.Sprintf("%s.%d", filepath.Base(path), n)); !exists(target) {
			return os.Rename(path, target)
		}
	}
}

// rescue keeps a result that its folder would not take.
func rescue(p Point, res *loadgen.Result, cause error) error {
	path := filepath.Join(os.TempDir(), fmt.Sprintf("loadgen-%d-%s.json", os.Getpid(), digest(p.Name)))
	if writeJSON(path, res) != nil {
		return cause
	}
	return fmt.Errorf("%w; the result is in %s", cause, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func addFinding(res *loadgen.Result, key string, value any) (err error) {
	findings := map[string]json.RawMessage{}
	if len(res.Findings) > 0 {
		if err := json.Unmarshal(res.Findings, &findings); err != nil {
			return err
		}
	}
	if findings[key], err = json.Marshal(value); err == nil {
		res.Findings, err = json.Marshal(findings)
	}
	return err
}

func writeJSON(path string, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return files.Write(path, []byte(text.String()))
}
