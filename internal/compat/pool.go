package compat

import (
	"math"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// These lengths are in tokens.
const (
	minBlock  = 24
	cutWindow = 6  // a cut is tested with this much on either side
	cutMargin = 12 // a prompt keeps at least this much of its own beside a cut
)

// A codec is the part of a tokenizer that prompts are built with.
type codec interface {
	Encode(text string) []int
	Decode(ids []int) string
}

// A pool is a run of token ids that many prompts take stretches of.
//
// The Python clients decode each prompt and encode it again, several times over. That is
// nearly all repeated work, because a token affects only its neighbours. So a pool cuts its
// run into blocks at places where the two sides decode and encode alike whether they are
// joined or apart, and does the work once for each block. A prompt is then a range of blocks,
// which it shares with the others, between two short ends of its own.
type pool struct {
	ids  []int
	cuts []int // block i is ids[cuts[i]:cuts[i+1]]
	// rounds holds the blocks after each round of decoding and encoding, until they stop changing.
	rounds []round
	glue   string
}

// A round is every block of a pool, decoded and encoded again.
type round struct {
	json   string // the text, escaped, with the glue around each block
	jsonAt []int  // where the glue before each block starts
	ids    []int  // what the text encodes to
	idsAt  []int
}

// newPool prepares ids for some prompts of about this length. If they are too few to repay
// the work, the pool has no blocks and shares nothing.
func newPool(tok codec, ids []int, prompts, length int) *pool {
	p := &pool{ids: ids}
	if 3*prompts*length <= 2*len(ids) || prompts < 2 {
		return p
	}
	// Short blocks mean more cuts to test, and long ones longer ends to each prompt. This balances the two.
	block := max(int(math.Sqrt(float64(cutWindow*len(ids)/prompts))), minBlock)
	// SentencePiece drops a text's leading space when it decodes, and puts it back when it encodes.
	if tok.Decode(slices.Concat(tok.Encode("a"), tok.Encode("b"))) == "a b" {
		p.glue = " "
	}
	cuts := make([]int, len(ids)/block)
	inParallel(len(cuts), func(i int) { cuts[i] = p.findCut(tok, i*block, (i+1)*block) })
	p.cuts = slices.DeleteFunc(cuts, func(cut int) bool { return cut < 0 })
	if len(p.cuts) > 1 {
		p.playRounds(tok)
	}
	return p
}

// findCut returns a place to cut from start up to end, or -1. It cuts only
// before a word: a run of digits or of byte tokens depends on where it began, however far
// back. A space before the word is safest, since every tokenizer starts afresh there.
func (p *pool) findCut(tok codec, start, end int) int {
	for _, space := range []string{" ", ""} {
		for at := max(start, cutWindow); at < end && at+cutWindow <= len(p.ids); at++ {
			word, ok := strings.CutPrefix(p.glue+tok.Decode(p.ids[at:at+1]), space)
			first, _ := utf8.DecodeRuneInString(word)
			if ok && len(word) > 1 && unicode.IsLetter(first) && p.separates(tok, p.ids[at-cutWindow:at], p.ids[at:at+cutWindow]) {
				return at
			}
		}
	}
	return -1
}

// separates reports whether two neighbouring runs give the same text and ids apart as joined.
func (p *pool) separates(tok codec, left, right []int) bool {
	var previous string
	for range 2 { // normalization can change the text in the first round
		leftText, rightText := tok.Decode(left), tok.Decode(right)
		joined := tok.Decode(slices.Concat(left, right))
		if joined != leftText+p.glue+rightText {
			return false
		}
		if joined == previous {
			break
		}
		left, right, previous = tok.Encode(leftText), tok.Encode(rightText), joined
		if !slices.Equal(tok.Encode(joined), slices.Concat(left, right)) {
			return false
		}
	}
	return true
}

func (p *pool) playRounds(tok codec) {
	blocks := make([]passage, len(p.cuts)-1)
	for i := range blocks {
		blocks[i].ids = p.ids[p.cuts[i]:p.cuts[i+1]]
	}
	for range maxCorrections + 1 {
		inParallel(len(blocks), func(i int) { blocks[i].recode(tok) })
		next := p.join(blocks)
		if n := len(p.rounds); n > 0 && next.json == p.rounds[n-1].json {
			return
		}
		p.rounds = append(p.rounds, next)
	}
}

func (p *pool) join(blocks []passage) round {
	r := round{jsonAt: []int{0}, idsAt: []int{0}}
	var text strings.Builder
	for _, block := range blocks {
		text.WriteString(p.glue)
		text.WriteString(jsontext.Escape(block.text))
		r.ids = append(r.ids, block.ids...)
		r.jsonAt, r.idsAt = append(r.jsonAt, text.Len()), append(r.idsAt, len(r.ids))
	}
	text.WriteString(p.glue)
	r.json = text.String()
	return r
}

// blocksWithin returns the blocks that lie well inside ids[start:end]. There may be none.
func (p *pool) blocksWithin(start, end int) blocks {
	from := sort.SearchInts(p.cuts, start+cutMargin)
	return blocks{p, from, max(from, sort.SearchInts(p.cuts, end-cutMargin+1)-1)}
}

// blocks are a pool's blocks from one up to but not including another.
type blocks struct {
	pool     *pool
	from, to int
}

func (b blocks) empty() bool { return b.from == b.to }

func (b blocks) round(n int) *round { return &b.pool.rounds[min(n, len(b.pool.rounds)-1)] }

// ids returns what the blocks encode to in round n. It is the pool's memory.
func (b blocks) ids(n int) []int {
	if b.empty() {
		return nil
	}
	r := b.round(n)
	return r.ids[r.idsAt[b.from]:r.idsAt[b.to]]
}

// json returns the blocks' escaped text in round n, with the glue at both ends.
func (b blocks) json(n int) string {
	r := b.round(n)
	return r.json[r.jsonAt[b.from] : r.jsonAt[b.to]+len(b.pool.glue)]
}

// inParallel calls do with each number below n, on every core.
func inParallel(n int, do func(i int)) {
	var group sync.WaitGroup
	cores := runtime.GOMAXPROCS(0)
	for core := range cores {
		group.Go(func() {
			for i := core; i < n; i += cores {
				do(i)
			}
		})
	}
	group.Wait()
}
