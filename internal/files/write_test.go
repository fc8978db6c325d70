package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteReplacesAndCheckDoesNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "result.json")
	for _, text := range []string{"a long first result", "second"} {
		if err := Write(path, []byte(text)); err != nil {
			t.Fatal(err)
		}
		if err := CheckWritable(path); err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(filepath.Dir(path)); string(got) != text || len(files) != 1 {
			t.Errorf("got %q among %v, want only %q", got, files, text)
		}
	}
}

func TestUnwritablePathsAreNamed(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, filepath.Join(dir, "new") + string(filepath.Separator), filepath.Join(file, "result.json")} {
		for _, err := range []error{CheckWritable(path), Write(path, nil)} {
			if err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path) {
				t.Errorf("%s gave the error %v", path, err)
			}
		}
	}
}
