package loadgen_test

import (
	"encoding/json"
	"image"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

var chatAPIs = []loadgen.API{loadgen.Chat, loadgen.Responses, loadgen.Messages}

const paintSchema = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}}}`

var paintTool = map[loadgen.API]string{
	loadgen.Chat:      `{"type":"function","function":{"name":"paint","description":"Paint a <wall>.","parameters":` + paintSchema + `}}`,
	loadgen.Responses: `{"type":"function","name":"paint","description":"Paint a <wall>.","parameters":` + paintSchema + `}`,
	loadgen.Messages:  `{"name":"paint","description":"Paint a <wall>.","input_schema":` + paintSchema + `}`,
}

func paintTools(t *testing.T) *loadgen.Tools {
	t.Helper()
	tools, err := loadgen.ReadTools(datasetFile(t, paintTool[loadgen.Messages]))
	if err != nil {
		t.Fatal(err)
	}
	return tools
}

// bodiesOf runs cfg against a server whose every reply, on any API, is two calls, of which the second is cut short.
func bodiesOf(t *testing.T, cfg loadgen.Config) (bodies []gjson.Result) {
	t.Helper()
	reply := map[loadgen.API]string{
		loadgen.Chat: `{"choices":[{"finish_reason":"tool_calls","message":{"tool_calls":[{"id":"a","function":{"name":"paint","arguments":"{\"z\":1}"}},
			{"id":"b","function":{"name":"paint","arguments":"{\"z"}}]}}]}`,
		loadgen.Responses: `{"status":"completed","output":[{"call_id":"a","name":"paint","arguments":"{\"z\":1}"},{"call_id":"b","name":"paint","arguments":"{\"z"}]}`,
		loadgen.Messages:  `{"stop_reason":"tool_use","content":[{"id":"a","name":"paint","input":{"z":1}},{"id":"b","name":"paint","input":{"text":"{\"z"}}]}`,
	}[cfg.API]
	sent := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			sent <- string(body)
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	cfg.URL, cfg.Model, cfg.NoStream, cfg.AllowEOS, cfg.NoMetrics = server.URL, "m", true, true, true
	runValid(t, cfg)
	for len(sent) > 0 {
		body := <-sent
		if !json.Valid([]byte(body)) {
			t.Fatalf("%s: sent %s", cfg.API, body)
		}
		bodies = append(bodies, gjson.Parse(body))
	}
	return bodies
}

func TestToolsAreReadInAnyFormAndSentInTheAPIsOwn(t *testing.T) {
	for _, file := range []string{
		"[" + paintTool[loadgen.Chat] + "]", `{"model":"x","Tools":[` + paintTool[loadgen.Responses] + "]}", "\ufeff" + paintTool[loadgen.Messages],
		strings.Replace(paintTool[loadgen.Chat], "<", `\u003c`, 1),
		`{"result":{"tools":[` + strings.Replace(paintTool[loadgen.Messages], "input_schema", "inputSchema", 1) + "]}}",
	} {
		tools, err := loadgen.ReadTools(datasetFile(t, file))
		if err != nil {
			t.Fatal(err)
		}
		for _, api := range chatAPIs {
			body := bodiesOf(t, loadgen.Config{API: api, Requests: 1, Workload: loadgen.Synthetic{ISL: 99, Tools: tools}})[0]
			if got := body.Get("tools").Raw; got != "["+paintTool[api]+"]" {
				t.Errorf("%s on %s: sent %s", file, api, got)
			}
		}
	}
	for file, want := range map[string]string{
		`[]`: "no tools", `{"tools":[]}`: "no tools", `[{"type":"web_search"}]`: "only functions", `[{"name":"a"},{}]`: `tool 2 has no "name"`,
		`[{"name":"a","parameters":3}]`: "not a JSON object", `[{"name":`: "line 1", `{"name":"` + strings.Repeat("a", 4<<20) + `"}`: "4 MiB",
	} {
		if _, err := loadgen.ReadTools(datasetFile(t, file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", file, err, want)
		}
	}
}

func TestCallsAreAnsweredWithResultsOfTheNextTurnsLength(t *testing.T) {
	const cut = `"{\"text\":\"{\\\"z\"}"`
	for api, want := range map[loadgen.API]string{
		loadgen.Chat: `[{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"paint","arguments":"{\"z\":1}"}},
			{"id":"b","type":"function","function":{"name":"paint","arguments":` + cut + `}}]},
			{"role":"tool","tool_call_id":"a","content":10},{"role":"tool","tool_call_id":"b","content":11}]`,
		loadgen.Responses: `[{"type":"function_call","call_id":"a","name":"paint","arguments":"{\"z\":1}"},{"type":"function_call","call_id":"b","name":"paint","arguments":` + cut + `},
			{"type":"function_call_output","call_id":"a","output":10},{"type":"function_call_output","call_id":"b","output":11}]`,
		loadgen.Messages: `[{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"paint","input":{"z":1}},{"type":"tool_use","id":"b","name":"paint","input":{"text":"{\"z"}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":10},{"type":"tool_result","tool_use_id":"b","content":11}]}]`,
	} {
		mix := traffic.Mix{{Turns: traffic.Fixed(2), Prompts: loadgen.Synthetic{ISL: 21, OSL: 8, Tools: paintTools(t)}}}
		history := bodiesOf(t, loadgen.Config{API: api, Requests: 1, Workload: mix})[1].Get(`[messages,input].0`)
		if words := len(strings.Fields(history.Get("0.content").Str)); words != 21 {
			t.Errorf("%s: the first turn has %d words besides the tools", api, words)
		}
		got := history.Raw // with the number of its words in place of each result
		for _, result := range history.Get(`[#.content,#.output,#.content.#.content].@flatten:{"deep":true}`).Array() {
			if words, _ := json.Marshal(len(strings.Fields(result.Str))); result.Str != "" {
				got = strings.Replace(got, result.Raw, string(words), 1)
			}
		}
		if diff := jsontext.Diff(gjson.Parse(got).Value().([]any)[1:], json.RawMessage(want)); diff != nil {
			t.Errorf("%s: %q in %s", api, diff, history)
		}
	}
}

func TestImagesAndToolsAreCountedAndCallsAreTimed(t *testing.T) {
	for _, api := range chatAPIs {
		prompts := loadgen.Synthetic{ISL: 60, OSL: 8, Images: 2, ImageSize: image.Pt(280, 112), Tools: paintTools(t), Finder: new(loadgen.TokenizerFinder)}
		res, records := runAPI(t, sim.Options{ToolCalls: true}, loadgen.Config{API: api, Workload: prompts})
		for _, r := range records {
			if r.InputTokens != 60+2*10*4 || r.TTFT == 0 || r.Chunks < 8 || r.Reply.ToolCalls[0].Name != "paint" || res.Warned("isl_mismatch") {
				t.Errorf("%s: got %+v and %v", api, r, res.Warnings)
			}
		}
		res, _ = runAPI(t, sim.Options{ToolCalls: true}, loadgen.Config{API: api, Workload: traffic.Mix{{Turns: traffic.Fixed(3), Prompts: prompts}}})
		if res.Completed != 6 || res.Warned("isl_mismatch") || res.Tokens.Cached < 4*(60+80-16) {
			t.Errorf("%s: %d turns with %d cached tokens: %v %v", api, res.Completed, res.Tokens.Cached, res.Errors, res.Warnings)
		}
	}
}

func TestImagesDifferAndFollowTheSeedAndSalt(t *testing.T) {
	images := func(cfg loadgen.Config, w loadgen.Workload) (urls []string) {
		cfg.API, cfg.Workload, cfg.Requests, cfg.Warmup, cfg.Concurrency = loadgen.Chat, w, 4, 2, 2
		requests, err := dryRun(t, cfg)
		if err != nil {
			t.Fatal(err)
		}
		for _, req := range requests {
			for _, url := range gjson.Get("{"+req.RawPrompt.String()+"}", "messages.0.content.#.image_url.url").Array() {
				urls = append(urls, url.Str)
			}
		}
		return urls
	}
	small := image.Pt(64, 64)
	for _, w := range []loadgen.Workload{
		loadgen.Synthetic{Images: 2, ImageSize: small},
		loadgen.Dataset{Path: datasetFile(t, `{"prompt":"q"}`), Images: 2, ImageSize: small},
		traffic.Mix{{Name: "a", Prompts: loadgen.Synthetic{ISL: 9, Images: 2, ImageSize: small}}, {Name: "b", Prompts: loadgen.Synthetic{ISL: 9, Images: 2, ImageSize: small}}},
	} {
		distinct := map[string]bool{}
		for _, cfg := range []loadgen.Config{{Salt: "a"}, {Salt: "a"}, {Salt: "b"}, {Salt: "a", Seed: 9}, {Salt: "a", Shard: loadgen.Shard{Index: 1, Count: 2}}} {
			for _, url := range images(cfg, w) {
				distinct[url] = true
			}
		}
		if len(distinct) != 3*6*2 {
			t.Errorf("%T: %d different images", w, len(distinct))
		}
	}
}

func TestADatasetsImagesAndToolsAreSentOnEachAPI(t *testing.T) {
	path := datasetFile(t, `{"tools":[`+paintTool[loadgen.Responses]+`],"image":["a.gif","http://127.0.0.1/b.png"],"messages":[{"role":"user","content":[
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},{"type":"text","text":"q"}]}]}`)
	cfg := loadgen.Config{API: loadgen.Chat, Workload: loadgen.Dataset{Path: path}}
	for _, file := range []struct{ content, want string }{{"", "line 1: the image \"a.gif\" is neither"}, {"text", "is not a JPEG"}, {"GIF89a", ""}} {
		if file.content != "" {
			if err := os.WriteFile(filepath.Join(filepath.Dir(path), "a.gif"), []byte(file.content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := dryRun(t, cfg); (err == nil) != (file.want == "") || err != nil && !strings.Contains(err.Error(), file.want) {
			t.Errorf("got %v, want %q", err, file.want)
		}
	}
	for api, want := range map[loadgen.API]string{
		loadgen.Chat: `[{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},{"type":"text","text":"q"},
			{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}},{"type":"image_url","image_url":{"url":"http://127.0.0.1/b.png"}}]`,
		loadgen.Responses: `[{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,AAAA"},{"type":"input_text","text":"q"},
			{"type":"input_image","detail":"auto","image_url":"data:image/gif;base64,R0lGODlh"},{"type":"input_image","detail":"auto","image_url":"http://127.0.0.1/b.png"}]`,
		loadgen.Messages: `[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},{"type":"text","text":"q"},
			{"type":"image","source":{"type":"base64","media_type":"image/gif","data":"R0lGODlh"}},{"type":"image","source":{"type":"url","url":"http://127.0.0.1/b.png"}}]`,
	} {
		cfg.API = api
		body := bodiesOf(t, cfg)[0]
		diff := jsontext.Diff(body.Get("[messages,input].0.0.content").Value(), json.RawMessage(want))
		if diff != nil || body.Get("tools").Raw != "["+paintTool[api]+"]" {
			t.Errorf("%s: %q in %s", api, diff, body)
		}
	}
}

func TestImagesAndToolsAreRefusedWhereTheyCannotGo(t *testing.T) {
	for _, test := range []struct {
		api      loadgen.API
		workload loadgen.Workload
		want     string
	}{
		{loadgen.Completions, loadgen.Synthetic{Images: 1}, "images need Config.API chat"},
		{loadgen.Embeddings, loadgen.Synthetic{Images: 1}, "images need Config.API chat"},
		{loadgen.Rerank, loadgen.Dataset{Path: datasetFile(t, `{"prompt":"q"}`), Tools: paintTools(t)}, "tools need Config.API chat"},
		{loadgen.Chat, loadgen.Synthetic{Images: 257}, "0 to 256"},
		{loadgen.Chat, loadgen.Synthetic{ImageSize: image.Pt(64, 0)}, "64 to 8192"},
		{loadgen.Chat, loadgen.Synthetic{Images: 5, ImageSize: image.Pt(8192, 8192)}, "pixels in a request"},
		{loadgen.Chat, loadgen.Synthetic{ISL: 10, Tools: paintTools(t)}, "the tools take"},
	} {
		if _, err := dryRun(t, loadgen.Config{API: test.api, Workload: test.workload}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.api, err, test.want)
		}
	}
}
