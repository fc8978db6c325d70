package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Write replaces the file at path with data, making its folder if need be. A crash or a
// full disk leaves the old file as it was. A device or a pipe is written in place.
func Write(path string, data []byte) error {
	return WriteStream(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteOrRescue is Write for data that took long to get. If path cannot be written, the data goes
// to the temporary folder, and the error says where. If that fails too, the error is [ErrLost].
func WriteOrRescue(path string, data []byte) error {
	err := Write(path, data)
	if err == nil {
		return nil
	}
	return Rescue(err, path, data)
}

// Rescue keeps data in the temporary folder after err kept it from path. It returns err, with where the data is.
func Rescue(err error, path string, data []byte) error {
	spare := filepath.Join(os.TempDir(), fmt.Sprintf("loadgen-%d-%d-%s", time.Now().Unix(), os.Getpid(), filepath.Base(path)))
	if Write(spare, data) != nil {
		return fmt.Errorf("%w; %w", err, ErrLost)
	}
	return fmt.Errorf("%w; the result is in %s", err, spare)
}

// ErrLost means that data could be written nowhere, so the caller should print it.
var ErrLost = errors.New("the temporary folder cannot take it either")

// WriteStream is Write for content that is too large to hold.
func WriteStream(path string, write func(io.Writer) error) error {
	if isSpecial(path) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft, err := createDraft(path)
	if err != nil {
		return err
	}
	err = errors.Join(write(draft), draft.Chmod(0o644), draft.Sync(), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return cannotWrite(path, err)
	}
	return nil
}

// CheckWritable reports whether Write could create path now. It leaves an existing file alone.
func CheckWritable(path string) error {
	if isSpecial(path) {
		return nil
	}
	draft, err := createDraft(path)
	if err != nil {
		return err
	}
	_, err = draft.WriteString("\n")
	if err := errors.Join(err, draft.Close(), os.Remove(draft.Name())); err != nil {
		return cannotWrite(path, err)
	}
	return nil
}

func isSpecial(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// createDraft names the file so that one left by a crash is hidden, and is not taken for a result.
func createDraft(path string) (*os.File, error) {
	if path == "" {
		return nil, errors.New("cannot write a file with no name")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() || os.IsPathSeparator(path[len(path)-1]) {
		return nil, fmt.Errorf("cannot write %s: it is a folder; give a file name", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cannotWrite(path, err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, cannotWrite(path, err)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".loadgen-*.tmp")
	if err != nil {
		return nil, cannotWrite(path, err)
	}
	return draft, nil
}

// cannotWrite names the file that was asked for, not its draft.
func cannotWrite(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
