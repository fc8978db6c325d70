package loadgen_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// throughFile returns a result as its file gives it back, and the file.
func throughFile(t *testing.T, res *loadgen.Result) (*loadgen.Result, []byte) {
	t.Helper()
	file, err := json.Marshal(res)
	if err != nil {
		t.Fatal(err)
	}
	read := new(loadgen.Result)
	if err := json.Unmarshal(file, read); err != nil {
		t.Fatal(err)
	}
	return read, file
}

func TestResultFileReadsBackWhole(t *testing.T) {
	res := runValid(t, loadgen.Config{
		URL: newStub(t, nil).URL, Workload: indexed, Concurrency: 2, Rate: 500, Percentiles: []float64{99.5, 50},
		Goodput: loadgen.Limits{TTFT: 1e12}, GPUs: 8, Labels: map[string]string{"tp": "8"},
	})
	read, file := throughFile(t, res)
	if _, again := throughFile(t, read); !bytes.Equal(file, again) {
		t.Errorf("the file changed on its way through a Result:\n%s\n%s", file, again)
	}
	if read.Duration != res.Duration || !read.Start.Equal(res.Start) || read.ITL.Quantile(0.9) != res.ITL.Quantile(0.9) {
		t.Errorf("read %+v\nwant %+v", read, res)
	}

	var got []string
	gjson.ParseBytes(file).ForEach(func(key, _ gjson.Result) bool {
		got = append(got, key.String())
		return true
	})
	want := strings.Fields(`date backend model_id tokenizer_id best_of num_prompts request_rate burstiness max_concurrency
		duration benchmark_start_time_unix benchmark_end_time_unix completed failed total_input_tokens total_output_tokens
		request_throughput request_goodput: output_throughput total_token_throughput`)
	for _, metric := range []string{"ttft", "tpot", "itl", "e2el"} {
		for _, statistic := range []string{"mean", "median", "std", "p50", "p99.5"} {
			want = append(want, statistic+"_"+metric+"_ms")
		}
	}
	if res.TPOT.StdDev() == 0 { // on a busy machine, each reply may come in one read
		want = slices.DeleteFunc(want, func(key string) bool { return key == "std_tpot_ms" })
	}
	if want = append(want, "loadgen"); !slices.Equal(got, want) {
		t.Errorf("got the keys %q\nwant %q", got, want)
	}
}

func TestResultFileLeavesOutWhatIsMissing(t *testing.T) {
	one := runValid(t, loadgen.Config{URL: newStub(t, nil).URL, Workload: indexed, Requests: 1})
	if _, file := throughFile(t, one); bytes.Contains(file, []byte("std_tpot_ms")) || !bytes.Contains(file, []byte("mean_tpot_ms")) {
		t.Errorf("one request gave %s", file)
	}

	broken := newStub(t, func(context.Context, string) int { return http.StatusBadGateway })
	none, _ := loadgen.Run(t.Context(), loadgen.Config{URL: broken.URL, Workload: indexed})
	if read, file := throughFile(t, none); bytes.Contains(file, []byte(`_ms"`)) || read.Valid() || read.Errors[loadgen.KindHTTPStatus].Count != 10 {
		t.Errorf("ten failures gave %s", file)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		`{"completed":3}`: "not a loadgen result",
		`[]`:              "not a loadgen result",
		`{"completed":"changed","loadgen":{"format":2}}`:                    "use a newer loadgen",
		`{"completed":"three","loadgen":{"format":1}}`:                      "damaged",
		`{"loadgen":{"format":1,"histograms":{"ttft":{"count":1}}}}`:        "damaged",
		`{"loadgen":{"format":1,"timeline":{"width_ns":0,"buckets":[{}]}}}`: "damaged",
	} {
		if err := json.Unmarshal([]byte(file), new(loadgen.Result)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave the error %v, want one with %q", file, err, want)
		}
	}
}
