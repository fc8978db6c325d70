package compat

import (
	"errors"
	"io/fs"
	"os"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// Save writes a result file, or appends it as a line, and says where. Pipelines publish any
// file that they find at the path, so a result that must not be published goes beside it.
func Save(path string, data []byte, publish, appending bool) (saved string, err error) {
	switch {
	case publish && appending:
		return path, appendLine(path, data)
	case publish:
		return path, files.Write(path, data)
	}
	saved = path + ".invalid"
	err = files.Write(saved, data)
	if !appending {
		err = errors.Join(err, setAside(path))
	}
	return saved, err
}

// setAside renames an earlier run's result, which would otherwise be taken for this run's.
func setAside(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	return os.Rename(path, path+".previous")
}

// appendLine adds a result to a file that has one on each line, with no newline after the last.
func appendLine(path string, data []byte) error {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return files.Write(path, data)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), data...))
	return errors.Join(err, file.Close())
}
