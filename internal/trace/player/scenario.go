package player

import (
	"errors"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// InferenceX's values for a run's Config.
const (
	agentXDuration  = time.Hour
	agentXGrace     = 30 * time.Second
	agentXSeed      = 42
	agentXErrorRate = 0.1
)

// What AgentX asks of a result that is to be submitted.
const (
	// MinDuration is the shortest run.
	MinDuration     = 15 * time.Minute
	maxOverflowRate = 0.01
	minCoverage     = 0.95
)

// A Scenario is a set of AgentX's rules. Each lane joins a trace midway, warms the server's
// cache to that point, and plays one trace after another until the duration ends.
type Scenario struct {
	// A lane joins its first trace between these shares of the way through.
	StartMin float64 `json:"start_min"`
	StartMax float64 `json:"start_max"`
	// WarmupRequests is how many each lane sends after its primers, with no delays.
	WarmupRequests int `json:"warmup_requests_per_lane"`
	// WarmupGrace is how long one warm-up request may take. Zero sets no limit of its own.
	WarmupGrace time.Duration `json:"warmup_grace_ns"`
	// TreeIdleCap is the default for Workload.IdleCap, and RunIdleCap the longest that all
	// lanes stay idle at once. Zero is no limit.
	TreeIdleCap time.Duration `json:"-"`
	RunIdleCap  time.Duration `json:"run_idle_cap_ns"`
	// AbortErrorRate is the share of failures that ends the run early. At 1, none does.
	AbortErrorRate float64 `json:"abort_error_rate"`
	// Unsafe says that the caller has set aside one of AgentX's fixed rules.
	Unsafe bool `json:"unsafe,omitzero"`
}

// AgentX returns the scenario as InferenceX runs it.
func AgentX() *Scenario {
	return &Scenario{
		StartMin: 0.25, StartMax: 0.75, WarmupRequests: 10, WarmupGrace: 30 * time.Minute,
		TreeIdleCap: 5 * time.Minute, RunIdleCap: 10 * time.Second, AbortErrorRate: agentXErrorRate,
	}
}

func (s *Scenario) check() error {
	if !(0 <= s.StartMin && s.StartMin <= s.StartMax && s.StartMax <= 1) {
		return errors.New("the start ratios must be from 0 to 1, the smaller first")
	}
	return nil
}

// TooManyOverflows is the reason for which a scenario's result is invalid when over 1% of
// its requests overflowed the context.
const TooManyOverflows = "over 1% of requests overflowed the context, which cut their sessions short: serve a longer context, or drop the longer traces"

// judge applies AgentX's validity rules. Those that only bar a submission make a warning.
func (r *replay) judge(res *loadgen.Result) *trace.Submission {
	var verdict trace.Submission
	var explanations []string
	rule := func(broken bool, reason, explanation string) {
		if !broken {
			return
		}
		explanations = append(explanations, explanation)
		if n := len(verdict.Reasons); n == 0 || verdict.Reasons[n-1] != reason {
			verdict.Reasons = append(verdict.Reasons, reason)
		}
	}
	const unsafe = "unsafe_override"
	overflowed := float64(res.Errors[loadgen.KindContextOverflow].Count) > maxOverflowRate*float64(res.Completed+res.Failed)
	rule(res.Settings.Duration < MinDuration, unsafe, "its duration is under 15 minutes")
	rule(!strings.HasPrefix(r.Corpus.Dataset, "semianalysisai/cc-traces-weka"), unsafe, "its traces are not a published AgentX corpus")
	rule(r.Speed != 1, unsafe, "its delays were scaled")
	rule(r.Scenario.Unsafe || res.Settings.NoStream || res.Settings.AllowEOS, unsafe, "it set aside a fixed rule")
	rule(overflowed, "context_overflow_rate_exceeded", "too many requests overflowed the context")
	rule(!res.Valid(), trace.RunCancelled, "it ended early")
	stalled := res.Valid() && res.Settings.Duration >= MinDuration &&
		r.tally.lastToken.Sub(res.Start).Seconds() < minCoverage*res.Settings.Duration.Seconds()
	rule(stalled, "insufficient_profile_metric_coverage", "its tokens span under 95% of its duration")

	verdict.Valid = len(explanations) == 0
	if !verdict.Valid {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "not_agentx", Message: "this run is not a valid AgentX submission: " + strings.Join(explanations, "; ")})
	}
	if overflowed {
		res.InvalidReasons = append(res.InvalidReasons, TooManyOverflows)
	}
	if stalled {
		res.InvalidReasons = append(res.InvalidReasons,
			"no request that succeeded had a token in the last 5% of the duration: see the server's log for a stall")
	}
	return &verdict
}
