package compatcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A compatRun is the outcome of one compat command.
type compatRun struct {
	err            error
	stdout, stderr string
	posts          []sim.Request
	dir            string // for results
}

func runCompat(ctx context.Context, t *testing.T, options sim.Options, line string) *compatRun {
	t.Helper()
	run := new(compatRun)
	var mu sync.Mutex
	also := options.OnRequest
	options.OnRequest = func(r sim.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPost {
			run.posts = append(run.posts, r)
		}
		if also != nil {
			also(r)
		}
	}
	options.Unpaced = options.Speed == 0
	server, err := sim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	run.against(ctx, t, server.URL, line)
	return run
}

func (r *compatRun) against(ctx context.Context, t *testing.T, url, line string) {
	r.dir = t.TempDir()
	args := slices.Concat(strings.Fields(line), []string{
		"--base-url", url, "--tokenizer", fixture.Tokenizer(t),
		"--save-result", "--result-dir", r.dir, "--result-filename", "r.json",
	})
	var stdout, stderr strings.Builder
	cmd := New()
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	r.err = cmd.ExecuteContext(ctx)
	r.stdout, r.stderr = stdout.String(), stderr.String()
}

func mustRunCompat(t *testing.T, options sim.Options, line string) *compatRun {
	t.Helper()
	run := runCompat(t.Context(), t, options, line)
	if run.err != nil {
		t.Fatalf("error %v: %s", run.err, run.stderr)
	}
	return run
}

func (r *compatRun) file(name string) gjson.Result {
	data, _ := os.ReadFile(filepath.Join(r.dir, name))
	return gjson.ParseBytes(data)
}

// sent returns one field of every body.
func (r *compatRun) sent(path string) (values []string) {
	for _, post := range r.posts {
		values = append(values, gjson.GetBytes(post.Body, path).String())
	}
	return values
}

// The prompts, lengths and models expected in this file are what the originals' code gives
// for the fixture's tokenizer.
func TestCompatSendsTheOriginalsBodies(t *testing.T) {
	const (
		stream = `"model":"m","stream":true,"stream_options":{"include_usage":true},`
		chat   = " --backend openai-chat --endpoint /v1/chat/completions"
	)
	for line, want := range map[string]string{
		"inferencex --ignore-eos":             stream + `"prompt":" karo keba kebe","temperature":0,"best_of":1,"max_tokens":2,"logprobs":null,"ignore_eos":true`,
		"inferencex --best-of 2 --logprobs 1": stream + `"prompt":" karo keba kebe","temperature":0,"best_of":2,"max_tokens":2,"logprobs":1`,
		"inferencex" + chat:                   stream + `"messages":[{"role":"user","content":" karo keba kebe"}],"temperature":0,"max_completion_tokens":2`,

		"trtllm --random-ids --no-test-input --tokenize-on-client --non-streaming": `"model":"m","stream":false,
			"prompt":[3431,3432,3433],"temperature":0,"repetition_penalty":1,"max_tokens":2,"logprobs":null`,
		"trtllm --random-ids --no-test-input --tokenize-on-client --backend openai-chat --top-k 5": stream + `"messages":[],
			"prompt_token_ids":[3431,3432,3433],"temperature":0,"max_completion_tokens":2,"top_k":5`,

		"vllm bench serve": stream + `"prompt":" siga sige sigi","repetition_penalty":1,"max_tokens":2,"logprobs":null,"ignore_eos":true`,
		`vllm --temperature 0.5 --extra-body {"seed":null}` + chat: stream + `"max_completion_tokens":2,"ignore_eos":true,
			"messages":[{"role":"user","content":[{"type":"text","text":" siga sige sigi"}]}],"temperature":0.5,"seed":null`,
	} {
		t.Run(line, func(t *testing.T) {
			run := mustRunCompat(t, sim.Options{}, line+" --model m --dataset-name random --num-prompts 1 --random-input-len 3 --random-output-len 2")
			var got, wanted any
			if err := json.Unmarshal([]byte("{"+want+"}"), &wanted); err != nil {
				t.Fatal(err)
			}
			if len(run.posts) != 1 || json.Unmarshal(run.posts[0].Body, &got) != nil || !reflect.DeepEqual(got, wanted) {
				t.Errorf("got %s\nwant {%s}", run.sent("@this"), want)
			}
		})
	}
}

const smallCompat = " --model m --dataset-name random --random-input-len 40 --random-output-len 4"

func TestInferenceXWarmsUpAndThenProfiles(t *testing.T) {
	run := mustRunCompat(t, sim.Options{}, "inferencex --num-prompts 2 --num-warmups 2 --max-concurrency 1 --profile"+smallCompat)
	var paths []string
	for _, post := range run.posts {
		paths = append(paths, filepath.Base(post.Path))
	}
	if got := strings.Join(paths, " "); got != "completions completions start_profile completions completions stop_profile" {
		t.Fatal("posted to", got)
	}
	if p := run.sent("prompt"); p[0] != p[3] || p[1] != p[3] || p[4] == p[3] {
		t.Errorf("warm-up should repeat the first prompt: %q", p)
	}
	if run.sent("num_steps")[2] != "1" {
		t.Errorf("the profiler got %s", run.posts[2].Body)
	}
}

func TestVLLMSaltsItsWarmUpAndNumbersItsRequests(t *testing.T) {
	run := mustRunCompat(t, sim.Options{}, "vllm --num-prompts 3 --num-warmups 1 --ready-check-timeout-sec 5 --max-concurrency 1"+
		" --request-id-prefix r- --header a=1 b=2 --lora-modules x y --lora-assignment round-robin"+smallCompat)
	if s := run.sent("cache_salt"); len(s) != 5 || s[0] == "" || s[1] == "" || s[0] == s[1] || s[2] != "" {
		t.Fatalf("cache salts: %q", s)
	}
	if got := run.sent("model"); !slices.Equal(got, []string{"m", "m", "x", "y", "x"}) {
		t.Errorf("models: %q", got)
	}
	if h := run.posts[4].Header; h.Get("X-Request-Id") != "r-2" || h.Get("A") != "1" || h.Get("B") != "2" {
		t.Errorf("headers: %v", h)
	}
}

func TestCompatAfterFailures(t *testing.T) {
	for _, c := range []struct {
		line          string
		every         int
		err           error
		failed        int
		file, printed string
	}{
		{"inferencex", 25, nil, 2, "r.json", ""},
		{"inferencex", 16, loadgen.ErrInvalid, 3, "r.json.invalid", ""},
		{"trtllm --random-ids --no-test-input", 16, nil, 3, "r.json", `Failed requests:\s+3 (?s:.*)!FAILED REQUESTS!(?s:.*)!CHECK LOG FOR ERRORS!`},
		{"vllm --save-detailed", 16, nil, 3, "r.json", `Failed requests:\s+3 `},
	} {
		t.Run(fmt.Sprint(c.line, c.every), func(t *testing.T) {
			run := runCompat(t.Context(), t, sim.Options{Fault: sim.EngineError, FaultEvery: c.every}, c.line+" --num-prompts 50"+smallCompat)
			files, _ := filepath.Glob(filepath.Join(run.dir, "*"))
			file := run.file(c.file)
			if !errors.Is(run.err, c.err) || len(files) != 1 || int(file.Get("failed").Int()) != c.failed {
				t.Fatalf("error %v, files %v, %v failed: %s", run.err, files, file.Get("failed"), run.stderr)
			}
			if lens := file.Get("output_lens"); lens.Exists() && len(lens.Get("#(==0)#").Array()) != c.failed {
				t.Errorf("output_lens: %v", lens)
			}
			if !regexp.MustCompile(c.printed).MatchString(run.stdout) {
				t.Error("printed", run.stdout)
			}
		})
	}
}

func TestCompatNeverPublishesAnInterruptedRun(t *testing.T) {
	for _, client := range []string{"inferencex", "trtllm --random-ids --no-test-input", "vllm"} {
		ctx, interrupt := context.WithCancel(t.Context())
		sent := 0
		run := runCompat(ctx, t, sim.Options{OnRequest: func(r sim.Request) {
			if r.Generates {
				if sent++; sent == 3 {
					interrupt()
				}
			}
		}}, client+" --num-prompts 50 --max-concurrency 1"+smallCompat)
		interrupt()
		if !errors.Is(run.err, loadgen.ErrInterrupted) || run.file("r.json").Exists() || run.file("r.json.invalid").Get("loadgen.valid").Raw != "false" {
			t.Errorf("%s: error %v: %s", client, run.err, run.stderr)
		}
	}
}

// printedNumber reads a line as TensorRT-LLM's harness does.
func printedNumber(t *testing.T, output, label string) float64 {
	t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(label)+`\s+(-?[\d\.]+)`).FindAllStringSubmatch(output, -1)
	if len(found) != 1 {
		t.Fatalf("%q matches %d lines of\n%s", label, len(found), output)
	}
	value, err := strconv.ParseFloat(found[0][1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestTRTLLMPrintsWhatTheHarnessParses(t *testing.T) { runHarnessCases(t, [3]int{128, 128}) }

// runHarnessCases runs the harness's command for each input length, output length and concurrency.
func runHarnessCases(t *testing.T, cases ...[3]int) {
	for _, c := range cases {
		line := fmt.Sprintf(`trtllm --model m --num-prompts 512 --tokenize-on-client --no-test-input
			--percentile-metrics ttft,tpot,itl,e2el --ignore-eos --dataset-name random --random-ids --random-input-len %d
			--random-output-len %d --random-range-ratio 0.0 --non-streaming --trust-remote-code`, c[0], c[1])
		if c[2] > 0 {
			line += fmt.Sprint(" --max-concurrency ", c[2])
		}
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			run := mustRunCompat(t, sim.Options{Dialect: sim.TRTLLM, CacheTokens: -1}, line)
			printed := func(label string) float64 { return printedNumber(t, run.stdout+run.stderr, label) }
			if printed("Successful requests:") != 512 || printed("Failed requests:") != 0 ||
				int(printed("Total input tokens:")) != 512*c[0] || int(printed("Total generated tokens:")) != 512*c[1] {
				t.Error(run.stdout)
			}
			for _, label := range []string{"Request throughput (req/s):", "Output token throughput (tok/s):", "Total Token throughput (tok/s):", "User throughput (tok/s):"} {
				if printed(label) <= 0 {
					t.Error(label, printed(label))
				}
			}
			for _, statistic := range []string{"Mean", "Median", "P99"} {
				of := func(metric string) float64 { return printed(statistic + " " + metric + " (ms):") }
				tpot := (of("E2EL") + 1000) / float64(c[1]-1)
				if of("TTFT") != -1000 || of("ITL") != 0 || math.Abs(of("TPOT")-tpot) > 0.01+tpot/500 {
					t.Error(run.stdout)
				}
			}
			if file := run.file("r.json"); file.Get("*_ttft_ms").Exists() || file.Get("*_tpot_ms").Exists() || !file.Get("mean_e2el_ms").Exists() {
				t.Error("the file should have no placeholder:", file.Get("@keys"))
			}
		})
	}
}

func TestCompatReportsAcceptanceLength(t *testing.T) {
	const flags = " --model m --dataset-name random --num-prompts 8 --random-input-len 8 --random-output-len 400 --ignore-eos"
	for label, run := range map[string]*compatRun{
		"Mean Avg Decoded Tokens per Iter:": mustRunCompat(t, sim.Options{Dialect: sim.TRTLLM, AcceptLength: 2.5}, "trtllm --random-ids"+flags),
		"Acceptance length:":                mustRunCompat(t, sim.Options{AcceptLength: 2.5}, "vllm"+flags),
	} {
		if got := printedNumber(t, run.stdout, label); math.Abs(got-2.5) > 0.15 {
			t.Errorf("%s %v, want 2.5", label, got)
		}
	}
}

func TestCompatWithAStrictMeteredServer(t *testing.T) {
	var served, refused atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/energy_metrics":
			fmt.Fprintf(w, `{"total_energy_j": %d}`, 1000+10*served.Load())
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		case gjson.GetBytes(body, "cache_salt").Exists():
			refused.Add(1)
			http.Error(w, "unknown field", http.StatusBadRequest)
		default:
			served.Add(1)
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"choices":[{"text":"a","finish_reason":"length"}]}`+"\n\ndata: [DONE]\n\n")
		}
	}))
	defer server.Close()

	var run compatRun
	run.against(t.Context(), t, server.URL, "vllm --num-prompts 2 --num-warmups 3"+smallCompat)
	if run.err != nil || refused.Load() != 3 || served.Load() != 5 {
		t.Errorf("warm-up should go again unsalted: %d refused, %d served: %s", refused.Load(), served.Load(), run.stderr)
	}
	run.against(t.Context(), t, server.URL, "trtllm --random-ids --num-prompts 4"+smallCompat)
	if joules := printedNumber(t, run.stdout, "Total Energy (J):"); joules != 40 {
		t.Errorf("%v J, want those of the 4 measured requests", joules)
	}
}
