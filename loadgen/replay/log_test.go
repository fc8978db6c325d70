package replay_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

// play returns a file's result, and the prompts in the order that the server got them.
func play(t *testing.T, text string, cfg loadgen.Config, options replay.Options) (res *loadgen.Result, prompts []string) {
	t.Helper()
	var mu sync.Mutex
	cfg.URL = loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1), OnRequest: func(_ http.Header, body []byte) {
		var request struct {
			Prompt string
			Stream bool
		}
		if json.Unmarshal(body, &request) == nil && request.Stream {
			mu.Lock()
			defer mu.Unlock()
			prompts = append(prompts, request.Prompt)
		}
	}}).URL
	res, err := loadgen.Run(t.Context(), load(t, fixture.Save(t, t.TempDir(), "recording", text)).Configure(cfg, options))
	if err != nil {
		t.Fatal(err)
	}
	return res, prompts
}

const conversations = `time (s);session;class;input tokens;output tokens
3;a;chat;300;3
0;a;chat;128;1
1;;rag;900;2
60;;rag;50;4
`

func TestALogHasClassesAndTurns(t *testing.T) {
	res, prompts := play(t, conversations, loadgen.Config{}, replay.Options{Speed: 600, MaxContext: 500})
	chat, second := res.Groups["class"]["chat"], res.Groups["turn"]["2"]
	if res.Completed != 3 || chat.OutputTokens != 4 || second.OutputTokens != 3 || res.Tokens.IdealCached != 128 {
		t.Errorf("%d completed, %d and %d tokens out, %d ideal hits", res.Completed, chat.OutputTokens, second.OutputTokens, res.Tokens.IdealCached)
	}
	if !slices.ContainsFunc(prompts[1:], func(p string) bool { return strings.HasPrefix(p, prompts[0]) && len(strings.Fields(p)) == 300 }) {
		t.Error("the second turn does not start with the first")
	}
}

func TestRowsBeyondTheStatedContextAreMarked(t *testing.T) {
	for stated, want := range map[int]bool{0: false, 901: true, 902: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				_, _ = fmt.Fprintf(w, `{"data":[{"id":"m","max_model_len":%d}]}`, stated)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = fmt.Fprint(w, `data: {"choices":[{"text":"a","finish_reason":"length"}]}`+"\n\ndata: [DONE]\n\n")
		}))
		t.Cleanup(server.Close)
		log := load(t, fixture.Save(t, t.TempDir(), "log.csv", conversations))
		res, err := loadgen.Run(t.Context(), log.Configure(loadgen.Config{URL: server.URL}, replay.Options{Speed: 600}))
		if err != nil {
			t.Fatal(err)
		}
		if res.Completed != 4 || res.Warned("exceeds_context") != want {
			t.Errorf("a context of %d: %d completed, with %v", stated, res.Completed, res.Warnings)
		}
	}
}

func TestProgressCountsRequestsAndRecordedTime(t *testing.T) {
	for _, test := range []struct {
		cfg      loadgen.Config
		requests int
	}{
		{loadgen.Config{}, 4},
		{loadgen.Config{Shard: loadgen.Shard{Count: 2}, Salt: "s"}, 3},
		{loadgen.Config{Duration: 900 * time.Millisecond}, 3},
	} {
		var seen []loadgen.Progress
		test.cfg.OnProgress = func(p loadgen.Progress) { seen = append(seen, p) }
		play(t, conversations, test.cfg, replay.Options{Speed: 60})
		for _, p := range seen {
			if p.Requests != test.requests || test.cfg.Duration == 0 && p.Measuring && p.Elapsed < time.Second && p.Elapsed+p.Left != time.Second {
				t.Errorf("%+v, want %d requests over a second", p, test.requests)
			}
		}
	}
}

func TestLaterTurnsHoldOnlyWhatIsNew(t *testing.T) {
	rows := `{"session_id":"a","timestamp":0,"input_length":4096,"output_length":8,"hash_ids":[0,1,2,3,4,5,6,7]}`
	for n := range 3 {
		rows += fmt.Sprintf(`{"session_id":"a","delay":10,"input_length":512,"output_length":8,"hash_ids":[%d]}`, 100+n)
	}
	_, prompts := play(t, rows, loadgen.Config{}, replay.Options{})
	if len(prompts) != 4 || len(strings.Fields(prompts[3])) != 4096+3*(8+512) || !strings.HasPrefix(prompts[3], prompts[2]) {
		t.Errorf("%d prompts, the last of %d words", len(prompts), len(strings.Fields(prompts[len(prompts)-1])))
	}
}

func TestBailianCountsSeconds(t *testing.T) {
	var rows string
	for n := range 4 {
		rows += fmt.Sprintf(`{"chat_id":%d,"parent_chat_id":-1,"turn":1,"timestamp":2%[1]d.25,"input_length":300,"output_length":4}`, n)
	}
	cfg := load(t, fixture.Save(t, t.TempDir(), "bailian.jsonl", rows)).Configure(loadgen.Config{}, replay.Options{})
	plan, err := cfg.Workload.Prepare(t.Context(), loadgen.Setup{})
	if err != nil || plan.Arrival(3) != 3*time.Second {
		t.Errorf("the last row is due after %v: %v", plan.Arrival(3), err)
	}
}
