package loadgen

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/internal/trace"
)

func TestFindingsOfShardsAddUp(t *testing.T) {
	const (
		plain  = `{"traces":5,"traces_dropped":1,"plays":2,"context_overflows":1,"blocks":10,"ideal_hit_blocks":4}`
		valid  = `{"submission_valid":true,"traces":5}`
		unsafe = `{"submission_invalid_reasons":["unsafe_override"],"submission_valid":false,"traces":5}`
		turns  = `{"conversations":3,"context_outgrown":1}`
	)
	for name, test := range map[string]struct {
		shards, invalid []string
		want            string
	}{
		"counts add up":    {shards: []string{plain, plain}, want: `{"blocks":20,"context_overflows":2,"ideal_hit_blocks":8,"plays":4,"traces":5,"traces_dropped":1}`},
		"all may be":       {shards: []string{valid, valid}, want: valid},
		"some may not be":  {shards: []string{valid, unsafe, unsafe, valid}, want: unsafe},
		"an invalid total": {shards: []string{valid, valid}, invalid: []string{"no overlap"}, want: strings.Replace(unsafe, "unsafe_override", trace.RunCancelled, 1)},
		"conversations":    {shards: []string{turns, "", turns}, want: `{"context_outgrown":2,"conversations":6}`},
		"another workload": {shards: []string{`{"plays":true}`, "[1]", ""}},
	} {
		var shards []*Result
		for _, findings := range test.shards {
			shards = append(shards, &Result{Findings: []byte(findings)})
		}
		merged := Result{InvalidReasons: test.invalid}
		if merged.mergeFindings(shards); string(merged.Findings) != test.want {
			t.Errorf("%s: got %s, want %s", name, merged.Findings, test.want)
		}
	}
}

func TestAMergeKeepsEachFindingOfAReplay(t *testing.T) {
	data, _ := json.Marshal(trace.Findings{Submission: &trace.Submission{Reasons: []string{"any"}}})
	var merged Result
	merged.mergeFindings([]*Result{{Findings: data}})
	if lost := jsontext.Diff(merged.Findings, json.RawMessage(data)); lost != nil {
		t.Error(lost)
	}
}
