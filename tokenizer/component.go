package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/tokenizer/internal/pattern"
)

// maxSteps limits each of the normalizer, pre-tokenizer, post-processor and decoder.
const maxSteps = 32

// A component is one step of the pipeline in tokenizer.json. Its Type says which of the
// other fields apply.
type component struct {
	Type string `json:"type"`

	// Sequence
	Normalizers   []*component `json:"normalizers"`
	PreTokenizers []*component `json:"pretokenizers"`
	Processors    []*component `json:"processors"`
	Decoders      []*component `json:"decoders"`

	// Split, Replace, Prepend, Strip and Digits
	Pattern          patternSpec `json:"pattern"`
	Behavior         string      `json:"behavior"`
	Invert           bool        `json:"invert"`
	Content          string      `json:"content"`
	Prepend          string      `json:"prepend"`
	Start            int         `json:"start"`
	Stop             int         `json:"stop"`
	IndividualDigits bool        `json:"individual_digits"`

	// ByteLevel and Metaspace. An absent flag is true.
	AddPrefixSpace *bool  `json:"add_prefix_space"`
	UseRegex       *bool  `json:"use_regex"`
	Split          *bool  `json:"split"`
	Replacement    string `json:"replacement"`
	PrependScheme  string `json:"prepend_scheme"`

	// TemplateProcessing
	Single        []templateItem `json:"single"`
	SpecialTokens map[string]struct {
		IDs []int `json:"ids"`
	} `json:"special_tokens"`
}

func enabled(flag *bool) bool { return flag == nil || *flag }

// steps flattens c, which may be nil, into the steps that are not sequences.
func (c *component) steps() []*component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*component{c}
	}
	var steps []*component
	for _, inner := range slices.Concat(c.Normalizers, c.PreTokenizers, c.Processors, c.Decoders) {
		steps = append(steps, inner.steps()...)
	}
	return steps
}

// unsupported names a part of a file that this package does not implement.
func unsupported(kind, name string) error {
	return unsupportedError{fmt.Errorf("the %s %.60q is not supported", kind, name)}
}

// An unsupportedError matches [errors.ErrUnsupported].
type unsupportedError struct{ error }

func (unsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

// A finder returns the bounds of its first match in text, or len(text) twice.
type finder func(text string) (start, end int)

type patternSpec struct{ String, Regex string }

func (p patternSpec) compile() (finder, error) {
	if p.String != "" {
		return findString(p.String), nil
	}
	if p.Regex == "" {
		return nil, errors.New("a Split or Replace step has no pattern")
	}
	compiled, err := pattern.Compile(p.Regex)
	if err != nil {
		return nil, fmt.Errorf("pattern %.60q: %w", p.Regex, err)
	}
	return compiled.Find, nil
}

func findString(wanted string) finder {
	return func(text string) (start, end int) {
		if i := strings.Index(text, wanted); i >= 0 {
			return i, i + len(wanted)
		}
		return len(text), len(text)
	}
}

// replacer builds a Replace step, of a normalizer or of a decoder.
func (c *component) replacer() (func(string) string, error) {
	find, err := c.Pattern.compile()
	return func(text string) string {
		start, end := find(text)
		if start == end {
			return text
		}
		var replaced strings.Builder
		replaced.Grow(len(text))
		for ; start < end; start, end = find(text) {
			replaced.WriteString(text[:start])
			replaced.WriteString(c.Content)
			text = text[end:]
		}
		replaced.WriteString(text)
		return replaced.String()
	}, err
}

// prependScheme says where Metaspace puts a mark: "always", "first" or "never".
func (c *component) prependScheme() (string, error) {
	switch {
	case utf8.RuneCountInString(c.Replacement) != 1:
		return "", unsupported("Metaspace replacement", c.Replacement)
	case !enabled(c.AddPrefixSpace):
		return "never", nil
	case c.PrependScheme == "":
		return "always", nil
	case slices.Contains([]string{"always", "first", "never"}, c.PrependScheme):
		return c.PrependScheme, nil
	}
	return "", unsupported("Metaspace prepend_scheme", c.PrependScheme)
}
