package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The engine evaluates an expression with no regard for its cost. So each operand is piped
// through a hook of the budget, which sees a value before an operator or a filter can use it.

var (
	tokenPattern = regexp.MustCompile(`(?s)(` + literalPattern + `|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[\pL_][\pL\pN_]*|\*\*|[=!<>]=|\S)\s*`)
	operand      = regexp.MustCompile(`^[\pL\pN_"')\]}]`)
	constant     = regexp.MustCompile(`^[\d"']`)
	wordOperator = []string{"and", "or", "not", "in", "is", "if", "else", "recursive"}

	// statementHead matches what comes before a statement's expression.
	statementHead = regexp.MustCompile(`(?s)^\s*(?:if\b|elif\b|for\b.*?\bin\b|set\b[^=]*=|call\b\s*(?:\(.*?\))?)`)
	macroDefault  = regexp.MustCompile(`=[^,]*`)
	setsAttribute = regexp.MustCompile(`^\s*set\s+(\w+)\.\w+\s*=`)
)

func pipe(hook, args string) string { return "|" + hook + "(" + args + ")" }

// guardStatement returns a statement, with its delimiters, whose expressions are guarded.
func guardStatement(code string) string {
	head := statementHead.FindString(code)
	guarded, after := code, ""
	if head != "" {
		guarded = head + " " + guard(code[len(head):])
	}
	switch keyword.FindStringSubmatch(code)[1] {
	case "macro":
		guarded = macroDefault.ReplaceAllStringFunc(strings.TrimSuffix(strings.TrimSpace(code), ")"), guard) + ")"
	case "call": // the engine wants the call outermost
		guarded = strings.TrimSuffix(strings.TrimSpace(guarded), pipe(valueHook, ""))
	}
	if target := setsAttribute.FindStringSubmatch(code); target != nil { // it may now hold itself
		after = "{% if " + target[1] + pipe(valueHook, "") + " %}{% endif %}"
	}
	return "{% " + guarded + " %}" + after
}

// A bracket is what guard knows of one that is open.
type bracket struct {
	square, slice, ofTest bool
	start                 int  // of its current part, in the output
	factor                bool // the operand being read follows a "*"
}

// guard returns an expression that has the same value, and calls the budget's hooks.
func guard(expression string) string {
	tokens := tokenPattern.FindAllStringSubmatch(expression, -1)
	at := func(i int) string {
		if i < 0 || i >= len(tokens) {
			return ""
		}
		return tokens[i][1]
	}
	isTest := func(i int) bool { return at(i-1) == "is" || at(i-1) == "not" && at(i-2) == "is" }
	var out []byte
	open := []bracket{{}}
	for i, token := range tokens {
		text, before, next, inner := token[1], at(i-1), at(i+1), &open[len(open)-1]
		isValue := operand.MatchString(text) && !isTest(i) && (before == "." || !slices.Contains(wordOperator, text))
		if inner.square && (text == ":" || text == "]" && inner.slice) {
			if bound := string(out[inner.start:]); strings.TrimSpace(bound) != "" {
				out = append(out[:inner.start], "("+bound+")"+pipe(boundHook, "")...)
			}
			inner.slice, inner.start = true, len(out)+1
		}
		switch {
		case text == "(" || text == "[" || text == "{":
			open = append(open, bracket{square: text == "[", ofTest: text == "(" && isTest(i-1), start: len(out) + 1})
		case (text == ")" || text == "]" || text == "}") && len(open) > 1:
			isValue, open = !inner.ofTest, open[:len(open)-1]
			inner = &open[len(open)-1]
		case text == "*":
			inner.factor = true
		case before == "|" && slices.Contains(growingFilters, text):
			text = hookPrefix + text
		case text == "." && slices.Contains(growingMethods, next):
			text = pipe(receiverHook, "") + text
		case before == "." && slices.Contains(growingMethods, text):
			text += pipe(methodHook, "")
		}
		goesOn := next == "." || next == "[" || next == "(" || next == "|"
		switch {
		case !isValue || next == "=":
		case !goesOn && (inner.factor || next == "*"):
			text += pipe(factorHook, fmt.Sprintf("%t,%t", inner.factor, next == "*"))
			inner.factor = false
		case constant.MatchString(text) && before != ".", next == "." || next == "[", next == "|" && at(i+2) == "length":
		case next != "(" || before != "|":
			text += pipe(valueHook, "")
		}
		out = append(out, text+token[0][len(token[1]):]...)
	}
	return string(out)
}
