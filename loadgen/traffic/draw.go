package traffic

import (
	"math"
	"sort"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
)

// Draws are stratified: each deck of 256 sessions covers a distribution evenly, in a random order.
// Neighbours are as good as independent, so long prompts still bunch up, yet a run of a few
// thousand sessions has the shares and percentiles that were asked for. A draw depends only on
// a key and the session's number, so shards agree.
const deckSize = 256

// A shuffle is one order of a deck. It is a Feistel network, each of whose rounds is a table of
// 16 four-bit numbers.
type shuffle [6]uint64

func newShuffle(key uint64, deck int) (s shuffle) {
	key = splitmix.Mix(key, uint64(deck))
	for round := range s {
		s[round] = splitmix.Mix(key, uint64(round))
	}
	return s
}

func (s *shuffle) card(place int) int {
	left, right := place>>4, place&15
	for _, table := range s {
		left, right = right, left^int(table>>(4*right)&15)
	}
	return left<<4 | right
}

// draw returns the nth value of the sequence that key picks.
func (d Distribution[T]) draw(key uint64, n int) T {
	const golden = 0x9e3779b97f4a7c15 // its multiples spread a card's values evenly over its slice
	deck := n / deckSize
	order := newShuffle(key, deck)
	card := order.card(n % deckSize)
	within := splitmix.Mix(^key, uint64(card)) + uint64(deck)*golden
	return d.Quantile((float64(card) + float64(within)/(1<<64)) / deckSize)
}

// A dealer shares the sessions among classes.
type dealer struct {
	key uint64
	// takes is each class's share of the sessions that those before it leave.
	takes []float64
}

func newDealer(key uint64, shares []float64) dealer {
	d, rest := dealer{key, make([]float64, len(shares))}, 0.0
	for i := len(shares) - 1; i >= 0; i-- {
		rest += shares[i]
		d.takes[i] = shares[i] / rest
	}
	return d
}

// hand returns how many sessions a class had before a deck, and which cards of the deck are its own.
func (d dealer) hand(class, deck int) (before, firstCard, cards int) {
	from, to := deck*deckSize, (deck+1)*deckSize
	for _, take := range d.takes[:class+1] {
		firstCard += cards
		before = int(math.Round(float64(from) * take))
		cards = int(math.Round(float64(to)*take)) - before
		from, to = from-before, to-before-cards
	}
	return before, firstCard, cards
}

// classOf returns the class of session n.
func (d dealer) classOf(n int) int {
	order := newShuffle(d.key, n/deckSize)
	card := order.card(n % deckSize)
	return sort.Search(len(d.takes)-1, func(class int) bool {
		_, first, cards := d.hand(class, n/deckSize)
		return card < first+cards
	})
}

// count returns how many of the first n sessions are in a class.
func (d dealer) count(class, n int) int {
	if len(d.takes) == 1 {
		return n
	}
	order := newShuffle(d.key, n/deckSize)
	count, first, cards := d.hand(class, n/deckSize)
	for place := range n % deckSize {
		if card := order.card(place); card >= first && card < first+cards {
			count++
		}
	}
	return count
}
