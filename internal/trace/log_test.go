package trace

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// summarize returns a file's sessions as "class start:in/out ...", and its warnings; or its error.
func summarize(t *testing.T, format Format, text string) string {
	t.Helper()
	c, err := Read(t.Context(), format, filepath.Join(writeFiles(t, "log", text), "log"))
	if err != nil {
		return err.Error()
	}
	var parts []string
	sessions := c.Sessions()
	for i := range sessions.Len() {
		origin, _ := sessions.Head(0)
		start, class := sessions.Head(i)
		rows, err := sessions.Rows(i)
		if err != nil || start < origin || len(c.Classes) > maxClasses {
			t.Fatalf("session %d starts at %v, with %d classes: %v", i, start-origin, len(c.Classes), err)
		}
		var words []string
		if len(c.Classes) > 1 {
			words = append(words, c.Classes[class])
		}
		for _, row := range rows {
			words = append(words, fmt.Sprintf("%v:%s%d/%d", max(row.Start-origin, 0), map[bool]string{true: "+"}[row.Adds], row.In, row.Out))
		}
		parts = append(parts, strings.Join(words, " "))
	}
	if c.BlockSize != 0 && c.BlockSize != MooncakeBlockSize {
		parts = append(parts, fmt.Sprint("blocks of ", c.BlockSize))
	}
	for _, w := range c.Warnings {
		parts = append(parts, w.Code)
	}
	return strings.Join(parts, ", ")
}

const (
	azure    = "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2024-05-12 00:00:01+00:00,30,4\r\n2024-05-11 23:59:59.500000+00:00,10,2"
	burstGPT = "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type\n" +
		"5,a,2,ChatGPT,10,1,11,Conversation log\n7,,1,GPT-4,20,2,22,API log\n7,,1,ChatGPT,30,3,33,API log\n" +
		"8,,1,GPT-4,40,0,40,API log\n9,a,1,ChatGPT,50,5,55,Conversation log\n"
	liteLLM = `{"data":[
		{"startTime":"2025-03-01T10:00:02.5Z","endTime":"2025-03-01T10:00:03Z","prompt_tokens":30,"completion_tokens":3,"session_id":"s","model_group":"a","messages":{}},
		{"startTime":"2025-03-01T10:00:01Z","prompt_tokens":9,"completion_tokens":9,"session_id":null,"model_group":"a","cache_hit":"True"},
		{"startTime":"2025-03-01T10:00:00Z","prompt_tokens":10,"completion_tokens":1,"session_id":"s","model_group":"a"}],"total":3}`
	bailian = `{"chat_id":9,"parent_chat_id":4,"turn":2,"timestamp":23.25,"type":"text","input_length":40,"output_length":2,"hash_ids":[1,2,3]}
		{"chat_id":4,"parent_chat_id":-1,"turn":1,"timestamp":20.25,"type":"text","input_length":20,"output_length":1,"hash_ids":[1,7]}
		{"chat_id":5,"parent_chat_id":1,"turn":3,"timestamp":21,"type":"search","input_length":16,"output_length":3,"hash_ids":[8]}`
)

func TestLogsAndTheirUnits(t *testing.T) {
	own := Format{Columns: Columns{Time: "at", Input: "a", Output: "b"}}
	inMillis := own
	inMillis.TimeUnit = time.Millisecond
	row := func(stamp any, in int, rest string) string {
		return fmt.Sprintf(`{"timestamp":%v,"input_length":%d,"output_length":1%s}`, stamp, in, rest)
	}
	const session = `,"session_id":"s"`
	for _, test := range []struct {
		name       string
		format     Format
		text, want string
	}{
		{"Azure", Format{}, azure, "0s:10/2, 1.5s:30/4"},
		{"BurstGPT", Format{}, burstGPT, "ChatGPT 0s:10/1 4s:50/5, GPT-4 2s:20/2, ChatGPT 2.5s:30/3, rows_skipped"},
		{"no session", Format{Columns: Columns{Session: "none", Class: "none"}}, burstGPT, "0s:10/1, 2s:20/2, 2.5s:30/3, 4s:50/5, rows_skipped"},
		{"LiteLLM", Format{}, liteLLM, "0s:10/1 2.5s:30/3, rows_skipped"},
		{"Bailian", Format{}, bailian, "text 0s:20/1 3s:40/2, search 750ms:16/3, blocks of 16"},
		{"images", Format{}, "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\n2024-10-15T12:00:00.269Z,2,5,1", "0s:5/1, fields_ignored"},
		{"own unit", inMillis, "at;a;b\n0;1;1\n250;2;2", "0s:1/1, 250ms:2/2"},
		{"unit in the name", own, "At (ms),a,b\n0,1,1\n250,2,2", "0s:1/1, 250ms:2/2"},
		{"Unix time", own, "at,a,b\n1700000000000000,1,1\n1700000000250000,2,2", "0s:1/1, 250ms:2/2"},
		{"fractions", own, "at;a;b\n0;1;1\n0,25;2;2", "0s:1/1, 250ms:2/2, time_unit_assumed"},
		{"no unit", own, "at,a,b\n0,1,1\n250,2,2", "...give it with Source.TimeUnit"},
		{"rounded by a spreadsheet", own, "at,a,b\n1.70016E+12,1,1\n1.70016E+12,2,2", "...save the column as whole numbers"},
		{"exponents with every digit", own, "at,a,b\n1.700158546E+09,1,1\n1.700158547E+09,2,2", "0s:1/1, 1s:2/2"},
		{"days of a spreadsheet", own, "at,a,b\n45246.76095,1,1\n45246.76099,2,2", "...give it with Source.TimeUnit"},
		{"missing column", own, "Title\nat,a,bb\n0,1,1", `...line 2: no column "b": the nearest is "bb"`},
		{"bad length", Format{}, strings.Replace(azure, ",10,", ",-1,", 1), `...line 3: ContextTokens: "-1" is not a whole number`},
		{"Anthropic's cached tokens", Format{}, `{"ts":1700000000,"usage":{"input_tokens":4,"cache_creation_input_tokens":30,"cache_read_input_tokens":200,"output_tokens":1}}`, "0s:234/1, fields_ignored"},
		{"LiteLLM's, in its input", Format{}, "ts,prompt_tokens,cache_creation_input_tokens,completion_tokens\n1700000000,34,30,1", "0s:34/1"},
		{"totals", Format{}, "start_time,num_model_requests,input_tokens,output_tokens\n1700000000,40,4000,800", `..."40" requests share this row`},
		{"latency called time", Format{}, "Time (ms),created_at,input_tokens,output_tokens\n900,1700000000,1,1\n300,1700000002,2,2", "0s:1/1, 2s:2/2"},
		{"a database's nulls", own, "at,a,b\n1700000000,1,1\n1700000001,5,NULL\n1700000002,\\N,5", "0s:1/1, rows_skipped"},
		{"a stray time", own, "at,a,b\n1700000000,1,1\n0,2,2", "...look for a stray one"},
		{"a trace's names with dates", Format{}, row(`"2026-01-13T10:00:00Z"`, 1, "") + row(`"2026-01-13T10:00:02Z"`, 2, ""), "0s:1/1, 2s:2/1"},
		{"long session", Format{}, "time_ms,input_tokens,output_tokens,session\n" + strings.Repeat("1,1,1,s\n", maxTurns+1), "...limit of 100000"},

		{"trace in Unix seconds", Format{}, row(1700000000, 1, "") + row(1700000002, 2, ""), "0s:1/1, 2s:2/1"},
		{"trace in seconds", Format{}, row(0, 1, "") + row(1.5, 2, ""), "...give their unit with Source.TimeUnit"},
		{"trace in whole seconds", Format{}, row(0, 1, "") + row(1, 2, ""), "0s:1/1, 1ms:2/1, time_unit_assumed"},
		{"trace with a unit", Format{TimeUnit: time.Second}, row(0, 1, "") + row(1.5, 2, ""), "0s:1/1, 1.5s:2/1"},
		{"small blocks", Format{}, row(0, 200, `,"hash_ids":[1,2,3,4]`), "0s:200/1, blocks of 64"},
		{"no block size fits", Format{}, row(0, 200, `,"hash_ids":[1,2,3,4]`) + row(0, 900, `,"hash_ids":[1]`), "...give their size with Source.BlockSize"},
		{"ids for a prefix", Format{}, row(0, 4096, `,"hash_ids":[1]`), "0s:4096/1, block_size_assumed"},
		{"given blocks", Format{BlockSize: 4096}, row(0, 4096, `,"hash_ids":[1]`), "0s:4096/1, blocks of 4096"},
		{"unsent field", Format{}, row(0, 1, `,"extra":{"n":2},"request_id":1`), "0s:1/1, fields_ignored"},
		{"turns that add", Format{}, row(0, 512, session+`,"hash_ids":[1]`) + row(0, 9, session+`,"hash_ids":[2]`), "0s:512/1 0s:+9/1"},
		{"turns that repeat", Format{}, row(0, 512, session+`,"hash_ids":[1]`) + row(0, 600, session+`,"hash_ids":[1,2]`), "0s:512/1 0s:600/1"},
		{"turns that grow", Format{}, row(0, 5, session) + row(0, 9, session), "0s:5/1 0s:9/1, history_assumed"},
		{"Weka's block size", Format{}, strings.Replace(wekaB, "[1]", "[1,2,3,4]", 1), "block_size_assumed"},
		{"Weka's, given", Format{BlockSize: 16}, strings.Replace(wekaB, "[1]", "[1,2,3,4]", 1), ""},
	} {
		got := summarize(t, test.format, test.text)
		if part, isPart := strings.CutPrefix(test.want, "..."); got != test.want && (!isPart || !strings.Contains(got, part)) {
			t.Errorf("%s: got %s\nwant %s", test.name, got, test.want)
		}
	}
}

func TestAFolderOfLogsHasItsTablesRead(t *testing.T) {
	const line = `{"ts":1715472000,"input_tokens":1,"output_tokens":1}`
	if c := mustRead(t, writeFiles(t, "a.csv", azure, "b.jsonl", line, "c.CSV", azure, "._a.csv", "x")); c.Requests != 5 {
		t.Errorf("got %d requests, want 5", c.Requests)
	}
	if c := mustRead(t, writeFiles(t, "a.csv", "trace,turns\nb,1", "b.json", wekaB)); len(c.Traces) != 1 {
		t.Errorf("got %d traces beside their statistics, want 1", len(c.Traces))
	}
}

func TestALongLogInAnyOrder(t *testing.T) {
	rows := make([]string, 2*runSize+1000)
	for i := range rows {
		session := map[bool]string{true: fmt.Sprint(i / 3)}[i%5 > 0]
		rows[i] = fmt.Sprintf("%d,%d,1,%s,c%d\n", i/7*1000, i+1, session, i%100)
	}
	read := func() *Corpus {
		return mustRead(t, filepath.Join(writeFiles(t, "l.csv", "time_ms,input_tokens,output_tokens,session,class\n"+strings.Join(rows, "")), "l.csv"))
	}
	sorted := read()
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	shuffled := read()
	if sorted.Digest != shuffled.Digest || !slices.Equal(sorted.Classes, shuffled.Classes) || len(sorted.Classes) != maxClasses {
		t.Errorf("digests %s and %s, classes %v and %v", sorted.Digest, shuffled.Digest, sorted.Classes, shuffled.Classes)
	}
	seen, previous := make([]bool, len(rows)), time.Duration(-1)
	for i := range shuffled.Log.Len() {
		a, _ := sorted.Log.Rows(i)
		b, err := shuffled.Log.Rows(i)
		start, _ := shuffled.Log.Head(i)
		if err != nil || start <= previous || !slices.EqualFunc(a, b, func(x, y *Row) bool { return x.Request == y.Request }) {
			t.Fatalf("session %d at %v, after %v: %v", i, start, previous, err)
		}
		for _, row := range b {
			seen[row.In-1], previous = true, start
		}
	}
	if lost := slices.Index(seen, false); lost >= 0 {
		t.Errorf("row %d is lost", lost)
	}
	if short, err := shuffled.Log.Within(4); err != nil || short.Len() != 2 {
		t.Errorf("%d sessions fit 4 tokens, want 2: %v", short.Len(), err)
	}
}

// FuzzLog checks that whatever is accepted has its sessions in order.
func FuzzLog(f *testing.F) {
	for _, seed := range []string{azure, burstGPT, liteLLM, bailian, "Title\rTime;Input tokens;Output tokens\r1/2/24 6:15:46,5 PM;1.024;2,0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { summarize(t, Format{}, text) })
}
