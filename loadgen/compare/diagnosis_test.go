package compare_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

func ill(causes ...loadgen.Cause) edit {
	return func(r *loadgen.Result) {
		for _, cause := range causes {
			r.Diagnosis = append(r.Diagnosis, loadgen.Diagnosis{Cause: cause, Evidence: "<b>seen</b>", Advice: "more"})
		}
	}
}

func TestOnlyANewCauseIsBlamedForALoss(t *testing.T) {
	before := inMemory(run(1, 8, 1, ill(loadgen.CauseQueueing)))
	for name, test := range map[string]struct {
		after any
		want  string
	}{
		"a new cause":     {run(1, 8, 2, ill(loadgen.CauseQueueing, loadgen.CauseKVPressure)), "kv_pressure"},
		"the old cause":   {run(1, 8, 2, ill(loadgen.CauseQueueing)), ""},
		"no loss":         {run(1, 8, 1, ill(loadgen.CauseKVPressure)), ""},
		"an invalid file": {run(1, 8, 1, ill(loadgen.CauseOutage), invalid), "outage"},
	} {
		c, err := compare.Results(before, inMemory(test.after), compare.Options{})
		if err != nil {
			t.Fatal(err)
		}
		data, _ := json.Marshal(c)
		causes := gjson.GetBytes(data, "diagnosis.#.cause")
		if !causes.IsArray() || strings.Trim(causes.Raw, `["]`) != test.want {
			t.Errorf("%s: the causes are %s, want %q", name, causes.Raw, test.want)
		}
		second := strings.Split(c.Markdown(), "\n\n")[1]
		if test.want != "" && (!strings.HasPrefix(second, "**Likely cause:** `"+test.want) || strings.Contains(second, "<b>") ||
			!strings.Contains(c.Text(), "Likely cause: "+test.want)) {
			t.Errorf("%s:\n%s\n%s", name, c.Markdown(), c.Text())
		}
	}
}
