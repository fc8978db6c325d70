package loadgen

import (
	"testing"
	"time"
)

func TestTheUsualWaitIsTheBestOfTheSlowestKind(t *testing.T) {
	const ms = time.Millisecond
	short := Record{InputTokens: 200, TTFT: 40 * ms}
	for name, c := range map[string]struct {
		others []Record
		want   time.Duration
	}{
		"a stall in one length": {[]Record{{InputTokens: 210, TTFT: 5000 * ms}}, 40 * ms},
		"long prompts":          {[]Record{{InputTokens: 8000, TTFT: 9000 * ms}, {InputTokens: 8000, TTFT: 1600 * ms}}, 1600 * ms},
		"one long prompt":       {[]Record{{InputTokens: 8000, TTFT: 9000 * ms}}, 40 * ms},
		"long whole replies":    {[]Record{{OutputTokens: 900, E2EL: 3000 * ms}, {OutputTokens: 900, E2EL: 3100 * ms}}, 3000 * ms},
	} {
		waits := usualWaits{}
		for _, record := range append(c.others, short, short) {
			waits.add(&record)
		}
		if got := waits.longest(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
