// Package saved reads the result files of loadgen, benchmark_serving.py and InferenceX into
// one form, and groups and names the runs. Packages results, compare and report share it.
package saved

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// Superseded is the name of the folder in which a sweep keeps results that it has replaced.
// Like a hidden folder, it is read only when it is named.
const Superseded = "replaced"

// A File is one of loadgen's own results, in full.
type File struct {
	Path   string
	Result *loadgen.Result
}

// Whole reads the results that loadgen wrote, shards included, and no other kind.
func Whole(paths ...string) ([]File, error) {
	return collect(paths, "a loadgen result", func(at location, object gjson.Result) (File, bool, error) {
		if !isNative(object) {
			return File{}, false, nil
		}
		result, err := decodeNative(object)
		return File{at.path, result}, true, err
	})
}

// ReadResult reads the one loadgen result in a file.
func ReadResult(path string) (*loadgen.Result, error) {
	files, err := Whole(path)
	if err != nil {
		return nil, err
	}
	if len(files) > 1 {
		return nil, fmt.Errorf("%s holds %d results, not one", path, len(files))
	}
	return files[0].Result, nil
}

func isNative(object gjson.Result) bool { return object.Get("loadgen").IsObject() }

func decodeNative(object gjson.Result) (*loadgen.Result, error) {
	result := new(loadgen.Result)
	return result, result.UnmarshalJSON([]byte(object.Raw))
}

// A location is a file, and the path that led to it.
type location struct{ root, path string }

// A decoder converts one JSON object, or reports that it is of some other kind.
type decoder[T any] func(at location, object gjson.Result) (value T, ok bool, err error)

// collect decodes everything under paths, in order. Each path must hold something wanted.
func collect[T any](paths []string, wanted string, decode decoder[T]) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	for _, root := range paths {
		files, err := Find(root)
		if err != nil {
			return nil, err
		}
		found, err := decodeFiles(root, files, decode)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, func(values []T) bool { return len(values) > 0 }) {
			return nil, nothingIn(root, files, wanted)
		}
		for i, path := range files {
			if id := identify(path); !seen[id] {
				seen[id] = true
				all = append(all, found[i]...)
			}
		}
	}
	return all, nil
}

func nothingIn(root string, files []string, wanted string) error {
	if len(files) == 1 && files[0] == root {
		return fmt.Errorf("%s is not %s", root, wanted)
	}
	return fmt.Errorf("no file in %s is %s", root, wanted)
}

// identify returns the same string for every path to a file.
func identify(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func decodeFiles[T any](root string, files []string, decode decoder[T]) ([][]T, error) {
	found, errs := make([][]T, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range files {
		readers.Go(func() error {
			found[i], errs[i] = decodeFile(location{root, path}, decode)
			return errs[i]
		})
	}
	if readers.Wait() == nil {
		return found, nil
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > 1 {
		return nil, fmt.Errorf("%w (%d files in all cannot be read)", errs[0], len(errs))
	}
	return nil, errs[0]
}

func decodeFile[T any](at location, decode decoder[T]) ([]T, error) {
	objects, err := readObjects(at.path)
	if err != nil {
		return nil, err
	}
	var values []T
	for i, object := range objects {
		value, ok, err := decode(at, object)
		switch {
		case err != nil && len(objects) > 1:
			return nil, fmt.Errorf("%s: entry %d: %w", at.path, i+1, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", at.path, err)
		case ok:
			values = append(values, value)
		}
	}
	return values, nil
}

// Find returns root if it is a file, or else the files under it that may be results.
func Find(root string) ([]string, error) {
	info, err := os.Stat(root)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", root, pathErr.Err)
	}
	if err != nil || !info.IsDir() {
		return []string{root}, err
	}
	var files []string
	// The separator makes the walk follow a root that is a link.
	start := root + string(filepath.Separator)
	err = filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != start && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == Superseded)
		switch {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case err == nil && !hidden && mayBeResult(path):
			files = append(files, path)
		}
		return err
	})
	return files, err
}

func mayBeResult(path string) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	if extension != ".json" && extension != ".jsonl" {
		return false
	}
	info, err := os.Stat(path)
	if extension == ".jsonl" {
		return err == nil && info.Mode().IsRegular() && startsWithResult(path)
	}
	return err != nil || info.Mode().IsRegular() // reading will name a broken link
}
