package wire

import (
	"encoding/binary"
	"slices"
)

// maxTokenEvents bounds the gaps kept for a stream that never ends.
const maxTokenEvents = 4_000_000

// A timeline holds the times of a response's events. A [Decoder] names each event as it finds
// it, and the event gets the time of the bytes that are being decoded.
type timeline struct {
	at                                 instant // when the latest bytes arrived
	count                              int     // token events
	firstToken, firstAnswer, lastToken instant
	lastEnd                            instant // the last token or finish event
	endEvent                           instant
	gaps                               gapList

	blanks      Hold // the times of events that may prove to be tokens
	earlyBlanks int  // how many came before the first token
}

// Token records a token event. It is an answer if it has visible text that is not reasoning.
func (r *Response) Token(answer bool) {
	r.addToken(r.at)
	if answer && r.firstAnswer == 0 {
		r.firstAnswer = r.at
	}
	if r.count == maxTokenEvents {
		r.Fail(KindTooLarge, "the reply has 4 million token events")
	}
}

func (t *timeline) addToken(at instant) {
	if t.count == 0 {
		t.firstToken = at
	} else {
		t.gaps.add(at - t.lastToken)
	}
	t.count++
	t.lastToken, t.lastEnd = at, max(t.lastEnd, at)
}

const instantSize = 8

// Blank records an event with no text. It is neither a token nor progress, until CountBlanks says so.
func (r *Response) Blank() {
	var at [instantSize]byte
	binary.LittleEndian.PutUint64(at[:], uint64(r.at))
	if len(r.blanks.Bytes()) < MaxEvent && r.Keep(&r.blanks, at[:]) && r.count == 0 {
		r.earlyBlanks++
	}
}

// BlankEvents returns how many came before the first token event, and after it.
func (t *timeline) BlankEvents() (early, later int) {
	return t.earlyBlanks, len(t.blanks.Bytes())/instantSize - t.earlyBlanks
}

// CountBlanks makes token events of the later blank ones, and if early is set of the early ones too.
func (r *Response) CountBlanks(early bool) {
	blanks := r.blanks.Bytes()
	if !early {
		blanks = blanks[r.earlyBlanks*instantSize:]
	}
	addBlanksUntil := func(until instant) {
		for ; len(blanks) > 0; blanks = blanks[instantSize:] {
			at := instant(binary.LittleEndian.Uint64(blanks))
			if at > until {
				return
			}
			r.addToken(at)
		}
	}
	gaps, at, hadToken := slices.Clone(r.gaps.deltas), r.firstToken, r.count > 0
	r.count, r.gaps = 0, gapList{deltas: r.gaps.deltas[:0]}
	replay := func(gap instant) bool {
		at += gap
		addBlanksUntil(at)
		r.addToken(at)
		return true
	}
	if hadToken {
		replay(0)
		unpackGaps(gaps, replay)
	}
	addBlanksUntil(never)
}

// TokenEvents returns how many have been recorded.
func (t *timeline) TokenEvents() int { return t.count }

// Finish records that the server has finished generating.
func (t *timeline) Finish() { t.lastEnd = t.at }

// FinishWasToken makes the finish event the only token event.
func (t *timeline) FinishWasToken() { t.count, t.firstToken = 1, t.lastEnd }

// EndEvent records an event, such as [DONE], after which the body has nothing more to say.
func (t *timeline) EndEvent() { t.endEvent = t.at }

// SawEndEvent reports whether one has been recorded.
func (t *timeline) SawEndEvent() bool { return t.endEvent != 0 }
