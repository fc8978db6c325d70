package endtoend

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// projectFiles returns the text of the files with an extension, by their paths from the top folder.
func projectFiles(t *testing.T, extension string) map[string]string {
	t.Helper()
	root, texts := fixture.Root(t), map[string]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == extension:
			texts[name] = strings.ReplaceAll(readFile(t, root, name), "\r\n", "\n")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

type codeBlock struct{ language, text string }

func codeBlocks(page string) (blocks []codeBlock) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		text := strings.ReplaceAll("\n"+match[3], "\n"+match[1], "\n")[1:] // a block in a list is indented
		blocks = append(blocks, codeBlock{match[2], text})
	}
	return blocks
}

func (b codeBlock) isShell() bool { return b.language == "sh" || b.language == "bash" }

// prose returns a page without its code blocks.
func prose(page string) string { return fenced.ReplaceAllString(page, "") }
