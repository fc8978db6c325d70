package protocol

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// checkScanner holds the scanner against encoding/json.
func checkScanner(t *testing.T, input string) {
	t.Helper()
	s := jsonScanner{in: []byte(input)}
	s.skip()
	want := json.Valid([]byte(input))
	if got := s.finish(); got != want && s.depth <= maxDepth {
		t.Fatalf("the scanner takes %q as valid: %v", input, got)
	}
	if new(completion).parse([]byte(input)) && !want {
		t.Fatalf("%q passed for an event", input)
	}
}

// checkPattern holds d's pattern against the parser, and then lets d learn from the input.
func checkPattern(t *testing.T, d *Decoder, input string) {
	t.Helper()
	e := completion{event: d.newEvent()}
	valid := e.parse([]byte(input)) && !e.failed
	onlyToken := valid && e.finish == nil && e.usage == noUsage && (e.answer || e.reasoning)
	if d.pattern.match([]byte(input)) != nil && (!onlyToken || e.answer != d.pattern.answer) {
		t.Fatalf("%q matches %q", input, d.pattern.frame)
	}
	if valid {
		choices{}.readEvent(d, []byte(input))
	}
}

// tokenShapes are token events. The verb is the text.
var tokenShapes = []string{
	`{"id":"1","choices":[{"index":0,"text":%s,"finish_reason":null,"token_ids":null}],"usage":null}`,
	`{"choices":[{"delta":{"content":%s},"logprobs":null}],"object":"chat.completion.chunk"}`,
	`{"choices":[{"delta":{"role":null,"content":null,"reasoning_content":%s,"tool_calls":null}}]}`,
	`{"choices":[{"delta":{"content":%s,"reasoning_content":""}}],"usage":{"completion_tokens":1}}`,
	`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}}]}`,
}

// FuzzEvents takes each line of its input as the data of an event.
func FuzzEvents(f *testing.F) {
	for _, shape := range tokenShapes {
		f.Add(fmt.Sprintf(shape+"\n"+shape+"\n", `"a"`, `"\u00e9"`))
	}
	f.Fuzz(func(t *testing.T, input string) {
		d := Decoder{reply: new(wire.Response), usage: noUsage}
		for line := range strings.Lines(input) {
			checkScanner(t, line)
			checkPattern(t, &d, line)
		}
	})
}

func TestPatternAgreesWithTheParser(t *testing.T) {
	for _, shape := range tokenShapes {
		model := fmt.Sprintf(shape, `"a\n"`)
		inputs := []string{model}
		for _, text := range []string{`""`, ` ""`, `"" `, `null`, `"a","finish_reason":"stop"`, `"a\"`, `"a\\"`, `"\u12"`, `"a`} {
			inputs = append(inputs, fmt.Sprintf(shape, text))
		}
		for i := range len(model) {
			inputs = append(inputs, model[:i], model[:i]+`"`+model[i+1:], model[:i]+"\x01"+model[i:])
		}
		for _, input := range inputs {
			d := Decoder{reply: new(wire.Response), usage: noUsage}
			checkPattern(t, &d, model)
			checkPattern(t, &d, input)
		}
	}
}

func TestPatternAllowsASequenceNumber(t *testing.T) {
	for _, shape := range []string{
		`{"type":"response.output_text.delta","sequence_number":%[1]s,"output_index":0,"delta":%[2]s}`,
		`{"delta":%[2]s,"output_index":0,"sequence_number":%[1]s,"type":"response.output_text.delta"}`,
	} {
		d := Decoder{reply: new(wire.Response), usage: noUsage}
		readResponses(&d, fmt.Appendf(nil, shape, "9", `"a"`))
		for number, matches := range map[string]bool{"9": true, "10": true, "": false, "01": false, "1x": false, `1,"type":"error"`: false} {
			text := d.pattern.match(fmt.Appendf(nil, shape, number, `"b\n"`))
			if (text != nil) != matches || matches && string(text) != `"b\n"` {
				t.Errorf("with the number %q, the text in %s is %q", number, shape, text)
			}
		}
	}
}

func TestScannerAgreesWithEncodingJSON(t *testing.T) {
	const valid = `{"id":"cmpl-0123456789 é\n\u00e9\\","n":[-0.5e+10,0,12,true,false,null,{},[]],"o":{"a":"#!\"]"}}`
	for i := range len(valid) {
		checkScanner(t, valid[:i])
		checkScanner(t, valid[:i]+valid[i+1:])
		for b := range 256 {
			checkScanner(t, valid[:i]+string([]byte{byte(b)})+valid[i+1:])
		}
	}
}
