package trace

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMergeFindings(t *testing.T) {
	const (
		plain   = `{"traces":5,"traces_dropped":1,"plays":2,"context_overflows":1,"blocks":10,"ideal_hit_blocks":4}`
		valid   = `{"traces":5,"submission_valid":true}`
		unsafe  = `{"traces":5,"submission_valid":false,"submission_invalid_reasons":["unsafe_override"]}`
		foreign = `{"mine":true}`
	)
	for name, test := range map[string]struct {
		shards, invalid []string
		wantEnd         string
	}{
		"counts add up":    {shards: []string{plain, plain}, wantEnd: `{"traces":5,"traces_dropped":1,"plays":4,"context_overflows":2,"blocks":20,"ideal_hit_blocks":8}`},
		"all may be":       {shards: []string{valid, valid}, wantEnd: `"submission_valid":true}`},
		"some may not be":  {shards: []string{valid, unsafe, unsafe, valid}, wantEnd: `false,"submission_invalid_reasons":["unsafe_override"]}`},
		"an invalid total": {shards: []string{valid, valid}, invalid: []string{"no overlap"}, wantEnd: `false,"submission_invalid_reasons":["run_cancelled"]}`},
		"no replay":        {shards: []string{foreign, ""}},
	} {
		var shards []json.RawMessage
		for _, findings := range test.shards {
			shards = append(shards, []byte(findings))
		}
		got := string(MergeFindings(shards, test.invalid == nil))
		if !strings.HasSuffix(got, test.wantEnd) || test.wantEnd == "" && got != "" {
			t.Errorf("%s: got %s, want it to end in %s", name, got, test.wantEnd)
		}
	}
}
