//go:build integration

package endtoend

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// What each server in CI lets the suite check. A counter that a new version renames must not drop out unseen.
var checkedInCI = map[string]string{
	"llama":   "hits output overflow refusal reset uncached",
	"dynamo":  "cached hits input output overflow refusal requests ttft",
	"smg":     "hits output overflow requests uncached",
	"litellm": "cached hits input output overflow requests ttft uncached",
}

// TestIntegrationServers checks loadgen against each server's own account of the same requests.
func TestIntegrationServers(t *testing.T) {
	names := slices.Sorted(maps.Keys(checkedInCI))
	if given, ok := fixture.GivenServer(); ok {
		names = []string{given.Name}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture.WithServer(t, name, func(server fixture.Server) {
				s := newSuite(server)
				t.Run("counts", s.counts)
				t.Run("prefix", s.prefix)
				t.Run("ttft", s.ttft)
				t.Run("reset", s.reset)
				t.Run("context", s.context) // last, since servers count refusals in their own ways
				checked := strings.Join(slices.Sorted(maps.Keys(s.checked)), " ")
				t.Log("checked:", checked)
				if want, inCI := checkedInCI[name]; inCI && checked != want {
					t.Errorf("want checks of: %s", want)
				}
				if !s.checked["output"] {
					t.Error("no page has a known count of output tokens: name the engine's in LOADGEN_TEST_METRICS")
				}
			})
		})
	}
}

// BenchmarkTTFTAgainstTheServer reports by how much the mean TTFT exceeds that of the server's histogram.
func BenchmarkTTFTAgainstTheServer(b *testing.B) {
	server, ok := fixture.GivenServer()
	if !ok {
		b.Fatal("run this through .ci/with-server")
	}
	s := newSuite(server)
	s.ttftMeans(b, 1, 1)
	for _, concurrency := range []int{1, 16} {
		b.Run(fmt.Sprint("concurrency=", concurrency), func(b *testing.B) {
			var ours, theirs float64
			for b.Loop() {
				client, own, histogram := s.ttftMeans(b, concurrency, max(100, 20*concurrency))
				if histogram == "" {
					b.Fatal("the server has no histogram of TTFT")
				}
				ours, theirs = ours+client, theirs+own
			}
			b.ReportMetric(ours/float64(b.N), "loadgen-ms")
			b.ReportMetric(theirs/float64(b.N), "server-ms")
			b.ReportMetric((ours-theirs)/float64(b.N), "gap-ms")
		})
	}
}

type suite struct {
	server  fixture.Server
	finder  *loadgen.TokenizerFinder
	checked map[string]bool
	stated  int // the context length in the server's list of models
}

func newSuite(server fixture.Server) *suite {
	return &suite{server: server, finder: &loadgen.TokenizerFinder{Name: server.Tokenizer, Hub: hub.FromEnv()}, checked: map[string]bool{}}
}

func (s *suite) config(w loadgen.Synthetic, requests int) loadgen.Config {
	w.Finder = s.finder
	return loadgen.Config{
		URL: s.server.URL, APIKey: s.server.APIKey, Model: s.server.Model, MetricsURLs: s.server.MetricsURLs,
		Workload: w, Requests: requests, Timeout: 5 * time.Minute,
	}
}

// agree runs a point that must succeed, and requires every counter that the server has to match exactly.
func (s *suite) agree(t testing.TB, cfg loadgen.Config) (*loadgen.Result, account) {
	t.Helper()
	before := readAccount(t, s.server)
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	s.stated = res.Server.ContextLength
	for _, warning := range res.Warnings {
		// The others are about time, or about a repeated salt.
		if slices.Contains([]string{"isl_mismatch", "short_output", "long_output", "no_usage", "usage_mismatch"}, warning.Code) {
			t.Errorf("%s: %s", warning.Code, warning.Message)
		}
	}
	for _, note := range res.Server.Metrics.Notes {
		if !strings.Contains(note, "in time") && !strings.Contains(note, "before the run ended") { // as on a busy machine
			t.Error(note)
		}
	}
	return res, settle(t, s.server, before, func(growth account) (faults []string) {
		for _, q := range quantities {
			for _, counter := range q.counters {
				if theirs, ok := growth[counter]; ok {
					s.checked[q.name] = true
					if ours := q.ours(res); float64(ours) != theirs {
						faults = append(faults, fmt.Sprintf("%s: loadgen has %d, and %s grew by %v", q.name, ours, counter, theirs))
					}
				}
			}
		}
		for _, name := range ttftHistograms {
			if count, ok := growth[name+"_count"]; ok && !cfg.NoStream && int(count) != res.Completed {
				faults = append(faults, fmt.Sprintf("%s has %v samples of %d requests", name, count, res.Completed))
			}
		}
		return faults
	})
}

func (s *suite) counts(t *testing.T) {
	for _, api := range []loadgen.API{loadgen.Completions, loadgen.Chat} {
		for _, whole := range []bool{false, true} {
			cfg := s.config(loadgen.Synthetic{ISL: 160, OSL: 16, RangeRatio: 0.5}, 8)
			cfg.API, cfg.NoStream, cfg.Concurrency = api, whole, 4
			if res, _ := s.agree(t, cfg); res.Completed != 8 || res.Warned("prefix_cache_hit") {
				t.Errorf("%s: %d of 8 completed, with the warnings %v", api, res.Completed, res.Warnings)
			}
		}
	}
}

func (s *suite) prefix(t *testing.T) {
	res, _ := s.agree(t, s.config(loadgen.Synthetic{ISL: 400, OSL: 4, PrefixLen: 300}, 4))
	hits, _ := res.Figure("cache_hit_rate")
	ideal, _ := res.Figure("ideal_cache_hit_rate")
	t.Logf("%.1f%% hit and %.1f%% ideal, with blocks of %d", 100*hits, 100*ideal, res.Server.Metrics.BlockSize)
	if hits > ideal+0.01 {
		t.Error("the server found more in its cache than was repeated")
	}
	if math.Abs(hits-ideal) <= 0.01 { // a server may have no cache, or several
		s.checked["hits"] = true
	}
}

// ttftMeans returns loadgen's mean and the server's, in milliseconds, and the name of its histogram if it has one.
func (s *suite) ttftMeans(t testing.TB, concurrency, requests int) (ours, theirs float64, histogram string) {
	cfg := s.config(loadgen.Synthetic{ISL: 128, OSL: 32}, requests)
	cfg.Concurrency = concurrency
	res, growth := s.agree(t, cfg)
	ours, _ = res.Figure("mean_ttft")
	for _, name := range ttftHistograms {
		if count := growth[name+"_count"]; count > 0 {
			return ours, 1000 * growth[name+"_sum"] / count, name
		}
	}
	return ours, 0, ""
}

// The server's interval lies within the client's, however busy the machine. Load can only widen the
// gap, while a fault such as a delayed ACK is in every round, so one close round is proof enough.
func (s *suite) ttft(t *testing.T) {
	const rounds, slackMillis = 40, 20
	for range rounds {
		ours, theirs, histogram := s.ttftMeans(t, 1, 6)
		if histogram == "" {
			return
		}
		s.checked["ttft"] = true
		t.Logf("mean TTFT is %.2f ms, and %.2f ms by %s", ours, theirs, histogram)
		if ours < 0.99*theirs {
			t.Fatal("loadgen saw first tokens before the server had them")
		}
		if histogram == gatewayTTFT || ours <= 1.05*theirs+slackMillis {
			return
		}
	}
	t.Errorf("no round came within %d ms and 5%% of the server: is it far away?", slackMillis)
}

func (s *suite) reset(t *testing.T) {
	cfg := s.config(loadgen.Synthetic{ISL: 400, OSL: 2}, 1)
	first, _ := s.agree(t, cfg)
	cfg.Salt = first.Settings.Salt
	if again, _ := s.agree(t, cfg); !again.Warned("prefix_cache_hit") {
		t.Log("a repeated prompt was not found in a cache")
		return
	}
	cfg.ResetCache = true
	res, err := loadgen.Run(t.Context(), cfg)
	switch {
	case err != nil && strings.Contains(err.Error(), "cannot empty the prefix cache"):
		t.Log(err)
	case err != nil:
		t.Error(err)
	case cachedTokens(res) > 0:
		t.Errorf("%d tokens were still cached after a reset", cachedTokens(res))
	default:
		s.checked["reset"] = true
	}
}

func (s *suite) context(t *testing.T) {
	given, _ := strconv.Atoi(os.Getenv("LOADGEN_TEST_CONTEXT"))
	length := cmp.Or(given, s.stated)
	if length == 0 {
		t.Log("the server does not state its context length: give it in LOADGEN_TEST_CONTEXT")
		return
	}
	cfg := s.config(loadgen.Synthetic{ISL: length - 8, OSL: 32}, 1)
	if s.stated > 0 {
		s.checked["refusal"] = true
		res, err := loadgen.Run(t.Context(), cfg)
		if text := fmt.Sprint(err); res != nil || !strings.Contains(text, strconv.Itoa(length+24)) || !strings.Contains(text, strconv.Itoa(length)) {
			t.Errorf("%d tokens in a context of %d were not refused with both numbers: %v", length+24, length, err)
		}
	}
	overflows := func(res *loadgen.Result) bool {
		return res != nil && res.Errors[loadgen.KindContextOverflow].Count == 1
	}
	cfg.AnyLength = true
	if res, err := loadgen.Run(t.Context(), cfg); !overflows(res) && (err != nil || !res.Warned("short_output")) {
		t.Errorf("a reply that does not fit was neither an overflow nor marked as short: %v", err)
	}
	s.checked["overflow"] = true
	for _, api := range []loadgen.API{loadgen.Completions, loadgen.Chat} {
		cfg := s.config(loadgen.Synthetic{ISL: length + 64, OSL: 4}, 1)
		cfg.API, cfg.AnyLength = api, true
		if res, err := loadgen.Run(t.Context(), cfg); !overflows(res) {
			t.Errorf("%s: a prompt longer than the context was no overflow: %v", api, err)
		}
	}
}
