package template

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// The engine departs from Jinja in ways that would change a prompt unnoticed: "-" trims text
// that does not touch its tag, line ends and a final newline are kept as they are, and most
// escapes are not read. It also has no limits. So a template is first rewritten: its text
// becomes string literals with the whitespace rules already applied, and its loops, macros
// and operands report to a budget. Line numbers stay the same.

const literalPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	tagPattern = regexp.MustCompile(`(?s)\{%[-+]?\s*raw\s*-?%\}(.*?)\{%[-+]?\s*endraw\s*[-+]?%\}` +
		`|\{#.*?#\}` +
		`|\{%(?:` + literalPattern + `|[^"'])*?%\}` +
		`|\{\{(?:` + literalPattern + `|[^"'])*?\}\}`)
	opening = regexp.MustCompile(`\{[{%#]`)
	keyword = regexp.MustCompile(`^\s*(\w*)`)
	// unknownSyntax matches what the engine does not read. A literal is matched whole, so that
	// its text is not taken for code.
	unknownSyntax = regexp.MustCompile(`(?s)` + literalPattern + `|\bsameas\s+\w+|\bdict\((?:[\w.]+,)?\s*\*\*`)
	escape        = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	quoting  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`)
)

// A tag is a statement, an expression or a comment, with its delimiters.
type tag string

func (t tag) isBlock() bool   { return t != "" && t[1] != '{' }
func (t tag) leftSign() byte  { return t[2] }
func (t tag) rightSign() byte { return t[len(t)-3] }

// inside returns the tag without its delimiters and signs.
func (t tag) inside() string {
	start, end := 2, len(t)-2
	if sign := t.leftSign(); sign == '-' || sign == '+' {
		start++
	}
	if sign := t.rightSign(); start < end && (sign == '-' || sign == '+') {
		end--
	}
	return string(t[start:end])
}

func lineBreaks(text string) string { return strings.Repeat("\n", strings.Count(text, "\n")) }

func rewrite(source string) (string, error) {
	source = strings.TrimSuffix(lineEnds.Replace(source), "\n")
	var out strings.Builder
	var previous tag
	done := 0
	writeText := func(end int, next tag) error {
		text := source[done:end]
		if at := opening.FindStringIndex(text); at != nil {
			return fmt.Errorf("line %d: %q is not closed", 1+strings.Count(source[:done+at[0]], "\n"), text[at[0]:at[1]])
		}
		out.WriteString(literal(trim(previous, text, next), text))
		return nil
	}
	for _, at := range tagPattern.FindAllStringSubmatchIndex(source, -1) {
		current := tag(source[at[0]:at[1]])
		if err := writeText(at[0], current); err != nil {
			return "", err
		}
		if start, end := at[2], at[3]; start >= 0 {
			out.WriteString(literal(trimRaw(tag(source[at[0]:start]), source[start:end], tag(source[end:at[1]])), string(current)))
		} else {
			out.WriteString(current.rewrite())
		}
		previous, done = current, at[1]
	}
	err := writeText(len(source), "")
	return out.String(), err
}

// literal prints text, and takes up as many lines as the source that it replaces.
func literal(text, source string) string {
	return `{{ "` + quoting.Replace(text) + `"` + lineBreaks(source) + ` }}`
}

// trim applies the signs of the tags around text, trim_blocks and lstrip_blocks. The tags
// are empty at the ends of the template.
func trim(before tag, text string, after tag) string {
	text = trimEnd(text, after, before == "")
	switch {
	case before != "" && before.rightSign() == '-':
		return strings.TrimLeftFunc(text, unicode.IsSpace)
	case before.isBlock() && before.rightSign() != '+':
		return strings.TrimPrefix(text, "\n")
	}
	return text
}

// trimRaw is trim for the inside of a raw block, to which trim_blocks does not apply.
func trimRaw(before tag, text string, after tag) string {
	if before.rightSign() == '-' {
		return trim(before, text, after)
	}
	return trimEnd(text, after, false)
}

func trimEnd(text string, after tag, startsLine bool) string {
	switch {
	case after != "" && after.leftSign() == '-':
		return strings.TrimRightFunc(text, unicode.IsSpace)
	case after.isBlock() && after.leftSign() != '+':
		if line := strings.LastIndexByte(text, '\n') + 1; (line > 0 || startsLine) && strings.TrimSpace(text[line:]) == "" {
			return text[:line]
		}
	}
	return text
}

func (t tag) rewrite() string {
	code := unknownSyntax.ReplaceAllStringFunc(t.inside(), respell)
	switch t[1] {
	case '#':
		return literal("", string(t))
	case '{':
		return "{{ " + guard(code) + " }}"
	}
	statement := guardStatement(code)
	switch keyword.FindStringSubmatch(code)[1] {
	case "for", "endfilter":
		return statement + "{{ " + stepHook + "(0) }}"
	case "macro", "call":
		return statement + "{{ " + stepHook + "(1) }}"
	case "endmacro", "endcall":
		return "{{ " + stepHook + "(-1) }}" + statement
	}
	return statement
}

// respell turns a match of unknownSyntax into what the engine reads.
func respell(code string) string {
	if operand, ok := strings.CutPrefix(code, "sameas"); ok {
		return "sameas(" + operand + ")"
	}
	if strings.HasPrefix(code, "dict") {
		return strings.TrimSuffix(code, "**") // dict takes any number of mappings
	}
	return escape.ReplaceAllStringFunc(code, unescape)
}

// unescape replaces an escape in a string literal with a form that the engine reads.
func unescape(sequence string) string {
	if sequence == "\\\n" {
		return ""
	}
	r, _, _, err := strconv.UnquoteChar(sequence, 0)
	if err != nil {
		return sequence
	}
	return quoting.Replace(string(r))
}
