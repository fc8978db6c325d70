package prompt

import (
	"context"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
)

const (
	// poolStarts is the number of places at which a slice of the pool may start.
	poolStarts = 1 << 16
	// leadWords is the length of the start that sets a prompt apart: over 50 bits' worth.
	leadWords = 6
	// Kimi's tokenizer cuts its input every 400,000 characters, even within a word.
	cutEvery = 400_000
)

// A spelling writes a token as text or as its id, each with the separator before it.
type spelling struct {
	openers, words []string
}

func spellText(v vocabulary) spelling {
	return spelling{
		spell(v.openers, func(w word) string { return w.text }),
		spell(v.words, func(w word) string { return " " + w.text }),
	}
}

func spellIDs(v vocabulary) spelling {
	return spelling{
		spell(v.words, func(w word) string { return strconv.Itoa(w.id) }),
		spell(v.words, func(w word) string { return "," + strconv.Itoa(w.id) }),
	}
}

func spell[T any](tokens []T, as func(T) string) []string {
	spelled := make([]string, len(tokens))
	for i, token := range tokens {
		spelled[i] = as(token)
	}
	return spelled
}

// lead writes a number in n words, least significant digit first, so that numbers which are
// close differ in the first word. Each digit is scrambled by those before it, which keeps
// the words varied and the mapping one to one.
func (s *spelling) lead(number uint64, n int, opens bool) string {
	var text strings.Builder
	text.Grow(n * 10)
	var scramble uint64
	for i := range n {
		digits := s.words
		if i == 0 && opens {
			digits = s.openers
		}
		base := uint64(len(digits))
		digit := number % base
		text.WriteString(digits[(digit+scramble%base)%base])
		number, scramble = number/base, splitmix.Mix(scramble, digit)
	}
	return text.String()
}

// A Pool is a long run of random words that many prompts share.
type Pool struct {
	text   string
	starts []uint32 // of each word, and the end
}

// NewPool returns n words, each of which the encoder takes for one token. With a nil encoder
// they are common words.
func NewPool(ctx context.Context, encoder Encoder, n int, seed uint64) (*Pool, error) {
	words := commonVocabulary()
	if encoder != nil {
		var err error
		if words.words, err = newSieve(encoder).words(ctx); err != nil {
			return nil, err
		}
	}
	return newPool(spellText(words).words, n, seed), nil
}

func newPool(words []string, n int, seed uint64) *Pool {
	p := &Pool{starts: make([]uint32, n+1)}
	var text strings.Builder
	text.Grow(len(p.starts) * 7)
	for i := range n {
		text.WriteString(words[below(splitmix.Mix(seed, uint64(i)), len(words))])
		p.starts[i+1] = uint32(text.Len())
	}
	p.text = text.String()
	return p
}

// Len returns the number of words.
func (p *Pool) Len() int { return len(p.starts) - 1 }

// Slice returns n words from word first on, each with a space before it.
func (p *Pool) Slice(first, n int) string { return p.text[p.starts[first]:p.starts[first+n]] }

// appendSlice adds n words to a prompt, from word first on. It skips a few where that
// makes each of the prompt's cuts fall between two words.
func (p *Pool) appendSlice(d *draft, first, n int) {
	for n > 0 {
		from, to := int(p.starts[first]), int(p.starts[first+n])
		cut := from + cutEvery - d.chars%cutEvery
		if cut >= to || first+n == p.Len() {
			d.add(p.text[from:to])
			return
		}
		if p.text[cut] != p.text[from] { // every word starts with the same separator
			first++
			continue
		}
		taken, _ := slices.BinarySearch(p.starts[first:], uint32(cut))
		d.add(p.text[from:cut])
		first, n = first+taken, n-taken
	}
}

// A draft is a prompt being put together.
type draft struct {
	pieces  []string
	chars   int  // that the tokenizer will have read by the end of the pieces
	started bool // the content has begun
}

// add appends a piece, which must be ASCII, since its bytes are counted as characters.
func (d *draft) add(piece string) {
	if piece != "" {
		d.pieces, d.chars = append(d.pieces, piece), d.chars+len(piece)
	}
}

// below maps a hash evenly to [0, n).
func below(hash uint64, n int) int {
	high, _ := bits.Mul64(hash, uint64(n))
	return int(high)
}

// ParseIDs returns the token ids that a prompt's pieces spell.
func ParseIDs(pieces []string) []int {
	text := strings.Join(pieces, "")
	ids := make([]int, 0, strings.Count(text, ",")+1)
	for field := range strings.SplitSeq(text, ",") {
		id, _ := strconv.Atoi(field) // a Generator wrote it
		ids = append(ids, id)
	}
	return ids
}
