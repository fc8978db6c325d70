package saved_test

import (
	"testing"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestARateOfConversationsIsInSessions(t *testing.T) {
	for turns, want := range map[bool]string{false: "20 req/s", true: "20 sessions/s"} {
		res := &loadgen.Result{Settings: loadgen.Settings{Rate: 20, Burstiness: 1, AllowOverflow: turns}}
		if runs, err := saved.FromResults("run", []*loadgen.Result{res}); err != nil || runs[0].Pace.String() != want {
			t.Errorf("want %s; error: %v", want, err)
		}
	}
}
