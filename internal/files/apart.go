package files

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A File is a path, with the name of the option that asked for it.
type File struct{ Option, Path string }

// Named returns a File for each of an option's paths.
func Named(option string, paths ...string) []File {
	files := make([]File, len(paths))
	for i, path := range paths {
		files[i] = File{option, path}
	}
	return files
}

// CheckApart returns an error if an output is one of the inputs, or another output.
// An input that does not exist has nothing to lose, and is passed over.
func CheckApart(inputs, outputs []File) error {
	for i, out := range outputs {
		for _, in := range inputs {
			if isRegular(in.Path) && Same(out.Path, in.Path) {
				return fmt.Errorf("%s would overwrite %s, which is read for %s: write somewhere else",
					out.Option, in.Path, in.Option)
			}
		}
		for _, other := range outputs[:i] {
			if out.Option != other.Option && Same(out.Path, other.Path) {
				return fmt.Errorf("%s and %s name the same file: give each its own", other.Option, out.Option)
			}
		}
	}
	return nil
}

// Same reports whether two paths lead to one regular file, or will once it is written.
// A device or a pipe is never the same as anything, since writing to it replaces nothing.
func Same(a, b string) bool {
	a, b = resolve(a, maxLinks), resolve(b, maxLinks)
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	ignoresCase := runtime.GOOS == "darwin" || runtime.GOOS == "windows"
	return errA != nil && errB != nil && (a == b || ignoresCase && strings.EqualFold(a, b))
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// maxLinks ends a loop of symbolic links.
const maxLinks = 40

// resolve spells the missing end of a path in one way: absolute, and with links followed.
// It cleans nothing early, because ".." after a link leads to the parent of the link's target.
func resolve(path string, links int) string {
	_, err := os.Stat(path)
	if err == nil {
		return path
	}
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if name == "" {
		return path
	}
	dir = realFolder(dir, links)
	path = filepath.Join(dir, name)
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = dir + string(filepath.Separator) + target
	}
	return resolve(target, links-1)
}

// realFolder returns an absolute path with no link in it, for a folder that need not exist yet.
func realFolder(dir string, links int) string {
	if !filepath.IsAbs(dir) {
		here, _ := os.Getwd() // without one, no relative path can be written either
		dir = here + string(filepath.Separator) + dir
	}
	dir = resolve(dir, links)
	target, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return dir
	}
	return target
}
