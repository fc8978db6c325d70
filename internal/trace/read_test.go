package trace

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

const (
	wekaA = `{"id":"a","block_size":64,"hash_id_scope":"local","future":{"hash_ids":["x"]},"requests":[` +
		`{"type":"n","t":0,"model":"m \"hash_ids\":[ }","in":130,"out":5,"api_time":null,"hash_ids":[1,2]},` +
		`{"type":"subagent","agent_id":"x","t":10,"duration_ms":null,"requests":[` +
		`{"type":"s","t":0,"in":64.0,"out":0,"hash_ids":[-7,18446744073709551615]},{"type":"s","t":12,"api_time":1.5,"in":9,"out":1}]}]}`
	wekaB    = `{"requests":[{"hash_ids":[1],"type":"n","t":1,"in":64,"out":2}],"block_size":64,"id":"b"}`
	mooncake = `{"timestamp": 5, "input_length": 600, "output_length": 3, "hash_ids": [0, 1]}` + "\n"
)

func writeFiles(t *testing.T, files ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		if err := os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustRead(t *testing.T, path string) *Corpus {
	t.Helper()
	corpus, err := Read(t.Context(), Format{}, path)
	if err != nil {
		t.Fatal(err)
	}
	return corpus
}

func TestWekaFields(t *testing.T) {
	corpus := mustRead(t, writeFiles(t, "a.json", wekaA, "b.json", wekaB, "c.json", `{"id":"c","block_size":1,"requests":[]}`))
	if len(corpus.Traces) != 2 || corpus.Empty != 1 {
		t.Fatalf("%d traces and %d empty ones, want 2 and 1", len(corpus.Traces), corpus.Empty)
	}
	a := corpus.Traces[0]
	agent := a.Subagents[0]
	first, second := agent.Requests[0], agent.Requests[1]
	if first.Start != 10*time.Second || second.Start != 22*time.Second || agent.End != 23500*time.Millisecond {
		t.Errorf("relative times became %v and %v, ending at %v", first.Start, second.Start, agent.End)
	}
	if first.Out != 1 || first.Blocks.Len() != 1 || a.PeakContext() != 135 {
		t.Errorf("out %d, %d blocks, peak context %d", first.Out, first.Blocks.Len(), a.PeakContext())
	}
	if a.Main.Requests[0].Blocks.common(corpus.Traces[1].Main.Requests[0].Blocks) != 0 {
		t.Error("two traces share a block")
	}
}

func TestEveryPackingGivesTheSameCorpus(t *testing.T) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte("["+wekaA+","+wekaB+"]"), "", "\t"); err != nil {
		t.Fatal(err)
	}

	want := mustRead(t, writeFiles(t, "a.json", wekaA, "b.JSON", wekaB, "README.md", "#", "._a.json", "\x00")).Digest
	for name, text := range map[string]string{
		"lines":   wekaA + "\n" + wekaB + "\n",
		"windows": "\ufeff" + wekaA + "\r\n\r\n" + wekaB + "\r\n",
		"array":   indented.String(),
		"gzip":    fixture.Gzip(wekaA + "\n" + wekaB),
	} {
		if got := mustRead(t, filepath.Join(writeFiles(t, name, text), name)).Digest; got != want {
			t.Errorf("%s: digest %s, want %s", name, got, want)
		}
	}
	if mustRead(t, writeFiles(t, "a.json", wekaA+strings.Replace(wekaB, "[1]", "[2]", 1))).Digest == want {
		t.Error("the digest misses a changed id")
	}
}

func TestIDsParseWhereverAReadEnds(t *testing.T) {
	s := newScanner(iotest.OneByteReader(strings.NewReader(`{"hash_ids" : [ 99 ,100.0,` + "\n" + ` 7, -1 ]}`)))
	if _, _, err := s.next(); err != nil {
		t.Fatal(err)
	}
	if got := slices.Collect(s.lists[0].blocks.All()); !slices.Equal(got, []uint64{99, 100, 7, 1<<64 - 1}) {
		t.Errorf("ids %v", got)
	}
}

func TestMooncakeSessionsAreInTimeOrder(t *testing.T) {
	corpus := mustRead(t, writeFiles(t, "m.jsonl", strings.Replace(mooncake, "5", "50", 1)+
		`{"timestamp": 1.5, "session_id": 7, "text_input": "hi"}`+"\n"+
		`{"session_id": 7, "delay": 20, "messages": [ {"role": "user", "content": "a b"} ], "output_length": 2}`))
	if len(corpus.Arrivals) != 2 || len(corpus.Arrivals[0]) != 2 || !corpus.Timed {
		t.Fatalf("arrivals %v", corpus.Arrivals)
	}
	first, second := corpus.Arrivals[0][0], corpus.Arrivals[0][1]
	if first.Start != 1500*time.Microsecond || first.Text != "hi" || second.Delay != 20*time.Millisecond ||
		string(second.Messages) != `[{"role":"user","content":"a b"}]` {
		t.Errorf("rows %+v and %+v", first, second)
	}
}

func TestErrorsNameFileRequestAndField(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(wekaA, old, replacement, 1) }
	for _, test := range []struct{ text, want string }{
		{edit(`"in":130,`, ``), `line 1: trace "a": requests[0].in: missing`},
		{edit(`"in":130`, `"in":"130"`), `requests[0].in: want a whole number from 0 to 16777216, found the string "130"`},
		{edit(`"out":5`, `"out":-5`), `requests[0].out: want a whole number`},
		{edit(`"in":9`, `"in":1e99`), `requests[1].requests[1].in: want a whole number`},
		{edit(`"t":12`, `"t":-1`), `requests[1].requests[1].t: want a time that is not negative`},
		{edit(`"t":12`, `"t":1e30`), `requests[1].requests[1].t: want a number of seconds`},
		{edit(`[1,2]`, `[1,"2"]`), `requests[0].hash_ids: item 1 is not a whole number`},
		{edit(`[1,2]`, `[1,2.5]`), `requests[0].hash_ids: item 1 is not a whole number`},
		{edit(`[1,2]`, `[null]`), `requests[0].hash_ids: item 0 is not a whole number`},
		{edit(`[1,2]`, `[[1]]`), `requests[0].hash_ids: item 0 is not a whole number`},
		{edit(`[1,2]`, `[99999999999999999999]`), `requests[0].hash_ids: item 0 is not a whole number`},
		{edit(`[1,2]`, `[18446744073709551616]`), `requests[0].hash_ids: item 0 is not a whole number`},
		{edit(`[1,2]`, `[1,]`), `requests[0].hash_ids: invalid JSON`},
		{edit(`[1,2]`, `[1 2]`), `requests[0].hash_ids: item 0 is not a whole number`},
		{edit(`[1,2]`, `7`), `requests[0].hash_ids: want an array`},
		{edit(`"type":"n"`, `"type":"x"`), `requests[0].type: want "n", "s" or "subagent"`},
		{edit(`"type":"s"`, `"type":"subagent"`), `sub-agents do not nest`},
		{edit(`"agent_id":"x",`, ``), `requests[1].agent_id: missing`},
		{edit(`"requests":[`, `"requests":[3,`), `requests[0]: want an object`},
		{edit(`"block_size":64`, `"block_size":0`), `block_size: want a whole number from 1`},
		{edit(`"local"`, `"global"`), `hash_id_scope: want "local"`},
		{edit(`"out":5`, "\n\n"+`"out":five`), `line 3: requests[0].out: invalid JSON`},
		{wekaB + "\n" + `{"id":"c","requests":[{"hash_ids":[1,`, `line 2: requests[0].hash_ids: invalid JSON`},
		{wekaB + "\n" + wekaB, `line 2: trace "b": id: already used`},
		{"[" + wekaB + ",", `ends inside an array`},
		{wekaB + mooncake, `a Mooncake row among Weka traces`},
		{mooncake + wekaB, `line 2: a Weka trace, but`},
		{mooncake + `{"timestamp": 6, "output_length": 1}`, `line 2: input_length: missing`},
		{mooncake + `{"input_length": 6, "output_length": 1}`, `line 2: timestamp: give one in every`},
		{strings.Replace(mooncake, "600", "1", 1), `hash_ids: 2 ids for only 1 tokens`},
		{`{"text_input": "a", "input_length": 1}`, `input_length: cannot be given with text_input`},
		{`{"prompt": "hello"}`, `line 1: no column "timestamp"`},
		{wekaB + `{"prompt": "hello"}`, `neither a Weka trace`},
		{wekaB + "id,t\n", `want a JSON object, found "id,t\n"`},
		{" \n", `holds no requests`},
	} {
		_, err := Read(t.Context(), Format{}, writeFiles(t, "bad.json", test.text))
		if err == nil || !strings.Contains(err.Error(), "bad.json: ") || !strings.Contains(err.Error(), test.want) {
			t.Errorf("error %v\nwant the file's name and %s", err, test.want)
		}
	}
}

// FuzzRead checks that whatever is accepted can be played.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{wekaA, wekaB, mooncake} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		corpus, err := Read(t.Context(), Format{}, writeFiles(t, "f.json", text))
		if err != nil {
			return
		}
		for _, trace := range corpus.Traces {
			checkTree(t, trace.Tree(Recorded))
		}
	})
}
