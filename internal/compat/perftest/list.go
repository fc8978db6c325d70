// Package perftest reads TensorRT-LLM's perf tests from their ids: the load that its harness
// sends for each, and the settings that it gives the server. It sends no load.
package perftest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/goloadgen/go-loadgen/internal/files"
)

const maxFileSize = 16 << 20

var (
	anyTest  = regexp.MustCompile(`(?im)^[^#\n]*(test_perf\[|-(serve|bench)-\S*input_output_len:)`)
	testsKey = regexp.MustCompile(`(?m)^[^#\n]*\btests"?:`)
	// A line is a pytest name or a bare id, then the harness's marks.
	testLine = regexp.MustCompile(`^(?:\S*test_perf\[([^\s\]]+)\]|(\S+?))((?:\s+TIMEOUT\s*\(\d+\)|\s+ISOLATION)*)(\s+SKIP\b.*)?$`)
	lineEnd  = regexp.MustCompile(`\r\n?|\n`)
	comment  = regexp.MustCompile(`(^|\s)#.*`)
)

// IsList reports whether the file names a perf test. A pipe, which can be read only once, does not.
func IsList(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, _ := files.Read(path, maxFileSize) // its reader will say what is wrong
	return anyTest.Match(text)
}

// Read returns each test of the files once. A file is a YAML test list, whose conditions are not
// applied, or has a test on each line. An unknown label is an error unless allowUnknown is set.
func Read(paths []string, allowUnknown bool) (tests []Test, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		lines, err := readLines(path)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			// A spreadsheet quotes an id for its comma, and may add empty cells.
			text := strings.Trim(comment.ReplaceAllString(strings.Trim(line.Value, `"`), ""), " \t\u00a0\"',;")
			if text == "" {
				continue
			}
			test, err := parseLine(strings.TrimPrefix(text, "- "))
			if err == nil && len(test.Unknown) > 0 && !allowUnknown {
				err = fmt.Errorf("the label %.60q is unknown; --allow-unknown makes this a warning", test.Unknown[0])
			}
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, line.Line, err)
			}
			if !seen[test.ID] {
				tests, seen[test.ID] = append(tests, test), true
			}
		}
	}
	return tests, nil
}

func readLines(path string) (lines []*yaml.Node, err error) {
	text, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	if !anyTest.Match(text) {
		return nil, fmt.Errorf("%s names no perf test: give test lists and InferenceX configs in separate commands", path)
	}
	if !testsKey.Match(text) {
		for i, line := range lineEnd.Split(string(text), -1) {
			lines = append(lines, &yaml.Node{Line: i + 1, Value: line})
		}
		return lines, nil
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		lines = append(lines, listed(&document, false)...)
	}
}

// listed returns the text under every key "tests", and any other that names a test.
func listed(node *yaml.Node, underTests bool) (items []*yaml.Node) {
	if node.Kind == yaml.ScalarNode && (underTests || anyTest.MatchString(node.Value)) {
		return []*yaml.Node{node}
	}
	for i, child := range node.Content {
		items = append(items, listed(child, underTests || i%2 == 1 && node.Content[i-1].Value == "tests")...)
	}
	return items
}

func parseLine(text string) (Test, error) {
	switch parts := testLine.FindStringSubmatch(text); {
	case parts == nil:
		return Test{}, errors.New("this is not a test's id, or test_perf[ID] and its TIMEOUT; start a comment with #")
	case strings.Contains(parts[2], "::") && !anyTest.MatchString(text):
		return Test{ID: parts[2], Skipped: "it is not a perf test"}, nil
	case parts[4] != "":
		return Test{ID: parts[1] + parts[2], Skipped: "it is marked SKIP"}, nil
	default:
		return parseID(parts[1] + parts[2])
	}
}
