package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A folder has no index: a point is finished when its result is there and valid.
type folder struct {
	dir  string
	lock *flock.Flock
}

func openFolder(dir string) (*folder, error) {
	path := filepath.Join(dir, ".lock")
	if err := files.CheckWritable(path); err != nil {
		return nil, fmt.Errorf("cannot save results in %s (%w): give another Config.Dir", dir, errors.Unwrap(err))
	}
	lock, free := tryLock(path)
	if !free {
		return nil, fmt.Errorf("another sweep is using %s (%s): wait for it, or give another Config.Dir", dir, holder(path))
	}
	host, _ := os.Hostname()
	_ = os.WriteFile(path, fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), host), 0o666) // it only adds to a message
	return &folder{dir, lock}, nil
}

// tryLock takes a lock that ends with its process, however that ends. Where the file system has
// no locks, every caller gets it.
func tryLock(path string) (lock *flock.Flock, free bool) {
	lock = flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o666)) // NFS needs it writable
	locked, err := lock.TryLock()
	return lock, locked || err != nil
}

func holder(lockPath string) string {
	text, err := os.ReadFile(lockPath)
	if err != nil || len(text) == 0 {
		return "it is locked"
	}
	return "locked by " + strings.TrimSpace(string(text))
}

func (f *folder) close() { _ = f.lock.Close() }

func (f *folder) resultPath(p Point) string    { return filepath.Join(f.dir, p.Name+".json") }
func (f *folder) aggregatePath(p Point) string { return filepath.Join(f.dir, "agg_"+p.Name+".json") }

func (f *folder) read(p Point) (*loadgen.Result, error) { return saved.ReadResult(f.resultPath(p)) }

// save keeps what the point had before. The aggregate goes first, since it may need more than
// the result, and then cannot be made again.
func (f *folder) save(p Point, res *loadgen.Result, asked pointSettings) error {
	if err := addFinding(res, "sweep", asked); err != nil {
		return err
	}
	if err := errors.Join(f.retire(f.aggregatePath(p)), f.retire(f.resultPath(p))); err != nil {
		// The old result must not be overwritten, and the new one must not be lost.
		beside := fmt.Sprintf("%s.%d", f.resultPath(p), time.Now().Unix())
		if saveErr := res.Save(beside); saveErr != nil {
			return errors.Join(err, saveErr)
		}
		return fmt.Errorf("%w; the result is in %s", err, beside)
	}
	return errors.Join(f.saveAggregate(p, res), res.Save(f.resultPath(p)))
}

// amend saves a result again, with a finding that changes nothing of what was measured.
func (f *folder) amend(o Outcome, key string, value any) error {
	if err := addFinding(o.Result, key, value); err != nil {
		return err
	}
	return o.Result.Save(f.resultPath(o.Point))
}

// saveAggregate writes the aggregate of a valid point, unless it is there.
func (f *folder) saveAggregate(p Point, res *loadgen.Result) error {
	if p.Aggregate == nil || !res.Valid() || exists(f.aggregatePath(p)) {
		return nil
	}
	aggregate, err := p.Aggregate(res)
	if err != nil || aggregate == nil {
		return err
	}
	return writeJSON(f.aggregatePath(p), aggregate)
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func addFinding(res *loadgen.Result, key string, value any) error {
	findings, err := jsontext.Edit(res.Findings, map[string]any{key: value})
	if err == nil {
		res.Findings = findings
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
