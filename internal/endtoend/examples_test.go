package endtoend

import (
	"math"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

func TestExamples(t *testing.T) {
	install(t, "./examples/basic", "./examples/conversation")
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	for want, command := range map[string][]string{
		"64 requests": {"basic", "-url", url, "-tokenizer", fixture.Tokenizer(t), "-objective", "p99_ttft<1m"},
		"64 turns":    {"conversation", "-url", url},
	} {
		if got := run(t, t.TempDir(), command[0], command[1:]...); !strings.Contains(got, want) {
			t.Errorf("%s printed %q, want %q", command[0], got, want)
		}
	}
}
