package loadgen_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestCallGoesBelowTheRootAndFollowsNoRedirect(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprintln(w, r.Method, r.Host, r.URL, r.Header["Authorization"], r.Header["Content-Type"], string(body))
	}))
	t.Cleanup(echo.Close)
	server, err := loadgen.NewServer(loadgen.Config{
		URL: echo.URL + "/team/v1/chat/completions?v=2", APIKey: "key", Header: http.Header{"Host": {"lab"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	status, reply, err := server.Call(t.Context(), http.MethodPost, "/tokenize", []byte("{}"))
	want := "POST lab /team/tokenize?v=2 [Bearer key] [application/json] {}\n"
	if status != http.StatusTemporaryRedirect || string(reply) != want || err != nil {
		t.Errorf("got %d, %q and %v", status, reply, err)
	}
}

func TestAMetricsPageElsewhereGetsNoCredentials(t *testing.T) {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization")+r.Header.Get("X-Tenant") != "" {
			t.Errorf("the page was sent %v", r.Header)
		}
		fmt.Fprintln(w, "up 1")
	}))
	t.Cleanup(page.Close)
	cfg := loadgen.Config{APIKey: "key", Header: http.Header{"X-Tenant": {"a"}}, MetricsURLs: []string{page.URL}}
	trial{config: cfg}.run(t).mustWork()
}

func TestLabelsHideCredentialsAndNothingElse(t *testing.T) {
	o := trial{config: loadgen.Config{
		APIKey:    "sk-loadgen-Zq7x",
		Header:    http.Header{"Cookie": {"a=1; id=Zq7xcookie"}, "X-Team": {"performance"}},
		ExtraBody: map[string]any{"prompt_cache_key": "tenant-one", "api_key": "Zq7xbody"},
		Labels: map[string]string{
			"a": "key sk-loadgen-Zq7x", "b": "Zq7xcookie", "c": "Zq7xbody", "d": "loadgen-run", "e": "performance", "f": "tenant-one",
		},
	}}.run(t)
	o.is("labels", o.Labels, "map[a:key [redacted] b:[redacted] c:[redacted] d:loadgen-run e:performance f:tenant-one]")
	o.is("the saved body", string(o.Settings.ExtraBody), `{"api_key":"[redacted]","prompt_cache_key":"tenant-one"}`)
	o.is("the owner", o.Server.Owner, "loadgen-sim")
	o.mustNotShow("Zq7x")
}

func TestFinderNamesWhatItFound(t *testing.T) {
	dir := fixture.Tokenizer(t)
	for _, test := range []struct{ name, model, want string }{
		{"", "alias", "server"},
		{"", "owner/model", "server"}, // there is no hub
		{"auto", dir, dir},
		{dir, "alias", dir},
		{"server", dir, "server"},
		{"none", dir, "none"},
	} {
		workload := loadgen.Synthetic{ISL: 32, Finder: &loadgen.TokenizerFinder{Name: test.name}}
		server := simulate(t, sim.Options{Model: test.model})
		settings, err := loadgen.Describe(t.Context(), loadgen.Config{URL: server.URL, Workload: workload})
		if settings.Tokenizer != test.want || err != nil {
			t.Errorf("%+v: got %q and %v", test, settings.Tokenizer, err)
		}
	}
}

func TestFinderLooksOnceForManyPoints(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	remarks := 0
	finder := &loadgen.TokenizerFinder{OnMissing: func([]error) { remarks++ }}
	for _, isl := range []int{16, 32, 64} {
		cfg := loadgen.Config{URL: server.URL, Model: "m", Workload: loadgen.Synthetic{ISL: isl, Finder: finder}}
		if _, err := loadgen.Describe(t.Context(), cfg); err != nil {
			t.Fatal(err)
		}
	}
	if calls.Load() != 3 || remarks != 1 {
		t.Errorf("got %d calls and %d remarks, want one call in each dialect and one remark", calls.Load(), remarks)
	}
}
