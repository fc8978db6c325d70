package hub_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// A flakyHub fails as each of its steps says, and then serves a file. It needs no socket, so
// that the waits can pass on a fake clock.
type flakyHub []string

func (h *flakyHub) RoundTrip(req *http.Request) (*http.Response, error) {
	step := "200"
	if len(*h) > 0 {
		step, *h = (*h)[0], (*h)[1:]
	}
	recorder := httptest.NewRecorder()
	recorder.Header().Set("X-Repo-Commit", commit)
	status, header, _ := strings.Cut(step, " ")
	if name, value, ok := strings.Cut(header, ": "); ok {
		recorder.Header().Set(name, value)
	}
	fmt.Fprint(recorder, "whole")
	reply := recorder.Result()
	reply.Request = req
	switch step {
	case "refused":
		return nil, errors.New("connection refused")
	case "silent":
		<-req.Context().Done()
		return nil, req.Context().Err()
	case "cut":
		reply.Body = io.NopCloser(io.MultiReader(strings.NewReader("wh"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	default:
		reply.StatusCode, _ = strconv.Atoi(status)
	}
	return reply, nil
}

func TestRetries(t *testing.T) {
	for _, test := range []struct {
		steps    flakyHub
		optional bool
		waits    string
		total    float64 // seconds
		err      error
	}{
		{steps: flakyHub{"408", "500", "502", "503", "504"}, waits: "[1s 2s 4s 8s 8s]", total: 23},
		{steps: flakyHub{"429", "429", "429", "429", "429", "429"}, waits: "[1s 2s 4s 8s 8s]", total: 23, err: hub.ErrUnreachable},
		{steps: flakyHub{`429 RateLimit: "api";r=0;t=55`, "429 Retry-After: 3", "429 Retry-After: soon"}, waits: "[56s 4s 4s]", total: 64},
		{steps: flakyHub{"refused", "cut", "silent"}, waits: "[1s 2s 4s]", total: 37},
		{steps: flakyHub{"403"}, waits: "[]", err: hub.ErrGated},
		{steps: flakyHub{"429 Retry-After: 9999"}, waits: "[2h46m40s]", total: 100, err: context.DeadlineExceeded},
		{steps: flakyHub{"refused"}, optional: true, waits: "[]", err: hub.ErrUnreachable},
		{steps: flakyHub{"429 Retry-After: 60"}, optional: true, waits: "[]", err: hub.ErrUnreachable},
		{steps: flakyHub{"429", "503", "503"}, optional: true, waits: "[1s 2s]", total: 3, err: hub.ErrUnreachable},
	} {
		synctest.Test(t, func(t *testing.T) {
			var waits []time.Duration
			steps, start := test.steps, time.Now()
			client := hub.Client{
				Cache: t.TempDir(), Endpoint: "http://hub.invalid", Transport: &steps, Retries: 5, Optional: test.optional,
				ReplyTimeout: 30 * time.Second, OnRetry: func(_ error, wait time.Duration) { waits = append(waits, wait) },
			}
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
			defer cancel()
			path, err := client.DatasetFile(ctx, "owner/traces", "a.jsonl")
			if !errors.Is(err, test.err) || fmt.Sprint(waits) != test.waits || time.Since(start).Seconds() != test.total {
				t.Errorf("%q: got %v after waits of %v, and %v in all", test.steps, err, waits, time.Since(start))
			}
			if content, _ := os.ReadFile(path); err == nil && string(content) != "whole" {
				t.Errorf("%q: the file holds %q", test.steps, content)
			}
		})
	}
}

func TestFromEnvReadsTimeoutsAndExpandsPaths(t *testing.T) {
	for name, value := range map[string]string{
		"HF_HUB_ETAG_TIMEOUT": "30", "HF_HUB_DOWNLOAD_TIMEOUT": " 60", "HF_TOKEN": "given", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
		"SCRATCH": "disk", "HF_HUB_CACHE": filepath.Join("$SCRATCH", "${SCRATCH}2", "${NEVER_SET}"),
	} {
		t.Setenv(name, value)
	}
	got := hub.FromEnv()
	if got.ReplyTimeout != 30*time.Second || got.Timeout != time.Minute || got.Token != "" || got.Retries != 5 ||
		got.Cache != filepath.Join("disk", "disk2", "${NEVER_SET}") {
		t.Errorf("got %+v", got)
	}
}
