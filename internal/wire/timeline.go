package wire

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
}

// Token records a token event. It is an answer if it has visible text that is not reasoning.
func (r *Response) Token(answer bool) {
	if r.count == 0 {
		r.firstToken = r.at
	} else {
		r.gaps.add(r.at - r.lastToken)
	}
	if answer && r.firstAnswer == 0 {
		r.firstAnswer = r.at
	}
	r.count++
	r.lastToken, r.lastEnd = r.at, r.at
	if r.count == maxTokenEvents {
		r.Fail(KindTooLarge, "the reply has 4 million token events")
	}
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
