package jsontext_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// scan lists each object with its line, and then what ended the scan.
func scan(text io.Reader) string {
	var found strings.Builder
	for s := jsontext.NewScanner(bufio.NewReader(text), 1<<20); ; {
		object, line, err := s.Next()
		if err != nil {
			return fmt.Sprintf("%s%d:%v", &found, line, err)
		}
		fmt.Fprintf(&found, "%d:%s ", line, object)
		if object[0] != '{' {
			return found.String()
		}
	}
}

func TestScannerSplitsWhereverAReadEnds(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "1:EOF",
		"{}\r\n\r\n{\"a\":\n[{}]}{}":       "1:{} 3:{\"a\":\n[{}]} 4:{} 4:EOF",
		"[{},\n{}]\n[{}]":                  "1:{} 2:{} 3:{} 3:EOF",
		`{"a":"}\"{\\"}{}`:                 `1:{"a":"}\"{\\"} 1:{} 1:EOF`,
		"{\"a\":\"cut\n{}":                 "1:{\"a\":\"cut\n 2:{} 2:EOF",
		`{"a":`:                            `1:{"a": 1:EOF`,
		"[{},\n":                           "1:{} 2:the file ends inside an array",
		"{}\nwords":                        "1:{} 2:words ",
		"\n{" + strings.Repeat(" ", 1<<20): "2:an object is never closed, or is past the limit of 1 MiB",
		"{" + strings.Repeat("[", 1<<19):   "1:an object is never closed, or is past the limit of 10000 levels",
	} {
		for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := scan(reader); got != want {
				t.Errorf("%.40q: got %.100q, want %q", text, got, want)
			}
		}
	}
}
