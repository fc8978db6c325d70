package option

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// AddLimits reads "ttft:500,tpot:50" into limits. A limit with no unit is in milliseconds.
// Two limits on one latency must both hold, so the stricter is kept.
func AddLimits(limits *loadgen.Limits, text string) error {
	fields := map[string]*time.Duration{"ttft": &limits.TTFT, "tpot": &limits.TPOT, "e2el": &limits.E2EL}
	for item := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.ToLower(strings.TrimSpace(item)), ":")
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			value += "ms"
		}
		limit, err := time.ParseDuration(value)
		if fields[name] == nil || err != nil || limit <= 0 {
			return fmt.Errorf("%q is not ttft, tpot or e2el with a limit in ms above 0, such as ttft:500", item)
		}
		if earlier := *fields[name]; earlier == 0 || limit < earlier {
			*fields[name] = limit
		}
	}
	return nil
}
