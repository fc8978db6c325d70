package tokenizer

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/tokenizer/internal/pattern"
)

// noToken stands where there is no id.
const noToken = -1

// An addedToken is matched in the text itself, before any splitting or merging.
type addedToken struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // only where no word character touches it
	LStrip     bool   `json:"lstrip"`      // swallows the whitespace before it
	RStrip     bool   `json:"rstrip"`      // swallows the whitespace after it
	Normalized bool   `json:"normalized"`  // matched after normalization, not before
	Special    bool   `json:"special"`
	id         int
}

// addedTokens is a trie. The zero value is empty.
type addedTokens struct {
	roots [256]*trieNode // by first byte
	any   bool
}

type trieNode struct {
	labels   string // labels[i] leads to children[i]
	children []*trieNode
	token    *addedToken
}

// add makes text, which is not empty, match as token.
func (a *addedTokens) add(text string, token *addedToken) {
	a.any = true
	if a.roots[text[0]] == nil {
		a.roots[text[0]] = new(trieNode)
	}
	node := a.roots[text[0]]
	for i := 1; i < len(text); i++ {
		if node.child(text[i]) == nil {
			node.labels += text[i : i+1]
			node.children = append(node.children, new(trieNode))
		}
		node = node.child(text[i])
	}
	node.token = token
}

func (n *trieNode) child(label byte) *trieNode {
	if i := strings.IndexByte(n.labels, label); i >= 0 {
		return n.children[i]
	}
	return nil
}

// find returns the leftmost and longest token in text[from:], or nil.
func (a *addedTokens) find(text string, from int) (token *addedToken, start, end int) {
	for start = from; a.any && start < len(text); start++ {
		node := a.roots[text[start]]
		for i := start + 1; node != nil; i++ {
			if node.token != nil {
				token, end = node.token, i
			}
			if i == len(text) {
				break
			}
			node = node.child(text[i])
		}
		if token != nil {
			return token, start, end
		}
	}
	return nil, 0, 0
}

// split yields the id of each added token in text, and with noToken the text between them.
func (a *addedTokens) split(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		done := 0
		for token, start, end := a.find(text, 0); token != nil; token, start, end = a.find(text, end) {
			if token.SingleWord && touchesWord(text[:start], text[end:]) {
				continue
			}
			between := text[min(done, start):start]
			if token.LStrip {
				between = strings.TrimRightFunc(between, unicode.IsSpace)
			}
			if between != "" && !yield(between, noToken) || !yield("", token.id) {
				return
			}
			done = end
			if token.RStrip {
				done = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
			}
		}
		if done < len(text) {
			yield(text[done:], noToken)
		}
	}
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return pattern.IsWord(last) || pattern.IsWord(first)
}
