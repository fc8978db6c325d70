package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// decode pushes the pieces, each a millisecond after the last if paced, and then hangs up.
func decode(stream, paced bool, pieces ...string) *Reply {
	return decodeAs("completions", stream, paced, pieces...)
}

func decodeAs(api string, stream, paced bool, pieces ...string) *Reply {
	x := connState{started: time.Second}
	var held atomic.Int64
	x.reset(&Request{Stream: stream, Decoder: NewDecoder(api, stream)}, gapList{}, &held)
	at := x.started
	for _, piece := range pieces {
		if paced {
			at += time.Millisecond
		}
		if buf := []byte(piece); len(buf) > 0 {
			x.push(buf, at)
			clear(buf) // as the next read would
		}
	}
	x.hangUp(nil)
	if !x.over || held.Load() != 0 {
		panic(fmt.Sprintf("after hanging up, over is %v and %d bytes are held", x.over, held.Load()))
	}
	reply := new(Reply)
	x.report(reply)
	return reply
}

func (c replyCase) check(t *testing.T, reply *Reply) {
	t.Helper()
	if got := outcomeOf(reply); got != c.want {
		t.Errorf("got %+v (%s), want %+v", got, reply.Message, c.want)
	}
	if message := Clean(reply.Message, nil); !strings.Contains(message, c.says) {
		t.Errorf("the message %q lacks %q", message, c.says)
	}
}

// checkSplits cuts a reply in two at every byte, and then into single bytes.
func checkSplits(t *testing.T, stream bool, raw string) *Reply {
	t.Helper()
	want := decode(stream, false, raw)
	for i := range len(raw) {
		if got := decode(stream, false, raw[:i], raw[i:]); !reflect.DeepEqual(got, want) {
			t.Fatalf("split at %d:\n got %+v\nwant %+v", i, got, want)
		}
	}
	if got := decode(stream, false, cutEvery(raw, 1)...); !reflect.DeepEqual(got, want) {
		t.Fatalf("byte by byte:\n got %+v\nwant %+v", got, want)
	}
	return want
}

func cutEvery(raw string, size int) []string {
	var pieces []string
	for piece := range slices.Chunk([]byte(raw), size) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func TestDecoderAtEverySplit(t *testing.T) {
	for _, c := range allCases() {
		t.Run(c.name, func(t *testing.T) { c.check(t, checkSplits(t, !c.noStream, c.raw)) })
	}
}

func TestDecoderTimes(t *testing.T) {
	reply := decode(true, true,
		unended(delta(`"role":"assistant","content":""`)), // 1 ms
		chunk(": ping\n\n"),
		chunk(delta(`"reasoning_content":"Hm"`)), // 3 ms
		chunk(`data: {"choices":[{"delta":`),
		chunk(`{"content":"a"}}]}`+"\n\n"+delta(`"content":"b"`)), // 5 ms
		chunk(choice(`"delta":{},"finish_reason":"stop"`)),        // 6 ms
		chunk(data(`{"choices":[{"finish_reason":"stop"}],"usage":{"completion_tokens":3}}`)),
		chunk(done),
		chunk(""), // 9 ms
	)
	var got []int64
	for _, at := range []time.Time{reply.FirstToken, reply.FirstAnswer, reply.End, reply.Closed} {
		got = append(got, at.Sub(reply.Start).Milliseconds())
	}
	if want := []int64{3, 5, 6, 9}; !slices.Equal(got, want) {
		t.Errorf("first token, first answer, end and close are at %v ms, want %v", got, want)
	}
	if got, want := slices.Collect(reply.Gaps()), []time.Duration{2 * time.Millisecond, 0}; !slices.Equal(got, want) {
		t.Errorf("gaps are %v, want %v", got, want)
	}
}

func TestDecoderLimits(t *testing.T) {
	fill := func(n int) string { return strings.Repeat("x", n) }
	const frame = len(`{"choices":[{"text":""}]}`)
	sizedEvent := func(n int) string { return data(`{"choices":[{"text":"` + fill(n-frame) + `"}]}`) }
	for _, c := range []replyCase{
		succeeds("the largest event", streamed(sizedEvent(MaxEvent), done), outcome{Events: 1, Usage: NoUsage}),
		fails("a byte more", streamed(sizedEvent(MaxEvent+1), done), KindTooLarge, "16 MiB"),
		fails("endless comment", unended(":"+fill(MaxEvent+9)), KindTooLarge, "16 MiB"),
		fails("endless data lines", unended(strings.Repeat("data: "+fill(4095)+"\n", 4097)), KindTooLarge, "16 MiB"),
		fails("endless document", unended(`{"a":"`+fill(MaxEvent)), KindTooLarge, "16 MiB").unstreamed(),
		fails("endless header", streamHead+"X: "+fill(maxHead), KindTooLarge, "64 KiB"),
		fails("endless interim replies", strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 3000), KindTooLarge, "64 KiB"),
		fails("endless extension", unended()+"1;"+fill(maxHead), KindTooLarge, "64 KiB"),
		fails("endless trailers", unended(text("a"))+"0\r\n"+strings.Repeat("X: y\r\n", maxHead/5), KindTooLarge, "64 KiB"),
		fails("endless error", "HTTP/1.1 500 X\r\n\r\n"+fill(128<<10), KindHTTPStatus, "xxx…"),
	} {
		t.Run(c.name, func(t *testing.T) { c.check(t, decode(!c.noStream, false, cutEvery(c.raw, 50_000)...)) })
	}
}

func TestStreamsShareOneBudgetForLargeEvents(t *testing.T) {
	var held atomic.Int64
	held.Store(maxHeld - smallHold)
	var d Response
	d.reset(decoded(smallRequest), gapList{}, &held)
	if d.push([]byte(unended("data: "+strings.Repeat("x", 1000))), 1); d.over {
		t.Fatalf("a small event was refused: %s", d.message)
	}
	d.push([]byte(chunk(strings.Repeat("x", 2*smallHold))), 1)
	if d.kind != KindTooLarge || held.Load() != maxHeld-smallHold {
		t.Errorf("got %q with %d bytes held", d.kind, held.Load())
	}
}

func TestEndlessTokensAreCutOff(t *testing.T) {
	var d Response
	d.reset(decoded(smallRequest), gapList{}, new(atomic.Int64))
	d.count = maxTokenEvents - 1
	if d.push([]byte(unended(text("a"), text("b"))), 1); d.kind != KindTooLarge {
		t.Errorf("got %q, want %q", d.kind, KindTooLarge)
	}
}
