//go:build integration

package numpy_test

import (
	"encoding/json"
	"os/exec"
	"reflect"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestIntegrationDrawsMatchPython(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), fixture.Python(t), "testdata/draws.py", "700").Output()
	if err != nil {
		t.Fatal(err)
	}
	var all []draws
	if err := json.Unmarshal(out, &all); err != nil || len(all) == 0 {
		t.Fatalf("read %d seeds: %v", len(all), err)
	}
	for _, want := range all {
		if got := drawAll(want.Seed, 700); !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: the draws differ from Python's", want.Seed)
		}
	}
}
