package sim_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
)

func TestNoTokenIsEarly(t *testing.T) {
	const overhead, step = 10 * time.Millisecond, 2 * time.Millisecond
	s := start(t, sim.Options{Timing: sim.Timing{Overhead: overhead, Step: step}})
	began := time.Now()
	response, err := s.open(completions, ask(completions, "a", 10, `"stream":true`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	tokens := 0
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "data: {") {
			tokens++
			if at, due := time.Since(began), overhead+time.Duration(tokens)*step; at < due {
				t.Errorf("token %d came after %v, and was due after %v", tokens, at, due)
			}
		}
	}
	if tokens != 10 {
		t.Errorf("got %d tokens", tokens)
	}
}

func TestAClientThatLeavesFreesItsPlace(t *testing.T) {
	s := start(t, sim.Options{Timing: sim.Timing{Step: time.Millisecond}, MaxBatch: 1})
	var open []io.Closer
	for range 2 {
		response, err := s.open(completions, ask(completions, "a", 1_000_000, `"stream":true`))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		open = append(open, response.Body)
	}
	for page := ""; !strings.Contains(page, `running{model_name="sim"} 1`) || !strings.Contains(page, `waiting{model_name="sim"} 1`); {
		_, page = s.call("/metrics", "")
	}
	for _, body := range open {
		_ = body.Close()
	}
	if status, _ := s.call(completions, `{"prompt":"a"}`); status != http.StatusOK {
		t.Errorf("the next request got %d", status)
	}
}

func words(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, " w%d", i)
	}
	return text.String()
}

func TestPrefixCacheOnALongPrompt(t *testing.T) {
	s, prompt := start(t, sim.Options{CacheTokens: 64_000}), words(100_000)
	check := func(when, more string, want int64) {
		t.Helper()
		_, reply := s.call(chat, ask(chat, prompt, 1, more))
		if usage := gjson.Get(reply, "usage"); usage.Get("prompt_tokens").Int() != 100_000 || usage.Get("prompt_tokens_details.cached_tokens").Int() != want {
			t.Errorf("%s: %s, want %d cached", when, usage, want)
		}
	}
	check("at first", `"n":1`, 0)
	check("again", `"n":1`, 64_000)
	s.call("/reset_prefix_cache", "{}")
	check("after a flush", `"n":1`, 0)
	check("with a salt", `"cache_salt":"x"`, 0)
}
