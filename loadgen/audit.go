package loadgen

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

const (
	// Cache hits draw a warning when this share of the input was cached and should not have been.
	maxSurpriseHits = 0.05
	// A word is a token or more, so with no tokenizer a count this far below the words shows a cut.
	minTokensPerWord = 0.95
	// A stream that is cut off has hung if it has been silent for this long, and this many times its longest gap.
	hungFor, hungGaps = time.Second, 4
)

// An audit compares what the server did with what it was asked to do.
type audit struct {
	noOutputUsage, noInputUsage int
	wrongInput, short, long     mismatch
	extraEvents                 mismatch
	cutInput                    mismatch
	hung                        int
	severalChoices              int
	impossible                  int
	firstImpossible             string
	warmupFailures              int
	warmupError                 string
}

// A mismatch counts requests in which a count was off, and keeps the first.
type mismatch struct{ requests, got, want int }

func (m *mismatch) note(got, want int) {
	if m.requests++; m.requests == 1 {
		m.got, m.want = got, want
	}
}

func (a *audit) warmup(record *Record) {
	if record.Error != "" {
		a.warmupFailures++
		a.warmupError = cmp.Or(a.warmupError, string(record.Error)+": "+record.Message)
	}
}

// cancelled counts the streams that had stopped. Their first tokens look healthy, and they are no failures.
func (a *audit) cancelled(record *Record) {
	lastToken, longest := record.stream.firstToken, time.Duration(0)
	for gap := range record.stream.gaps.All {
		lastToken, longest = lastToken+gap, max(longest, gap)
	}
	if record.Chunks > 0 && record.End.Sub(record.Start)-lastToken > max(hungFor, hungGaps*longest) {
		a.hung++
	}
}

func (a *audit) success(record *Record, j *job) {
	asked, stream := &record.asked, &record.stream
	switch got, want := float64(record.InputTokens), float64(asked.input); {
	case !stream.countedInput:
		a.noInputUsage++
	case got > want && asked.orMore:
	case want > 0 && !asked.inputEstimated && math.Abs(got-want) > j.plan.InputTolerance*want:
		a.wrongInput.note(record.InputTokens, asked.input)
	case j.plan.Tokenizer == noTokenizer && got < minTokensPerWord*want:
		a.cutInput.note(record.InputTokens, asked.input)
	}
	if record.Inputs > 0 {
		return // a batch has no output
	}
	if !stream.countedOutput && stream.usageFault == "" {
		a.noOutputUsage++
	}
	switch allowed := asked.output * stream.choices; {
	case allowed == 0:
	case !stream.countedOutput && protocol.AtLimit(record.FinishReason): // an event may have held several tokens
	case record.OutputTokens < allowed && !asked.orFewer:
		a.short.note(record.OutputTokens, allowed)
	case record.OutputTokens > allowed && stream.countedOutput:
		a.long.note(record.OutputTokens, allowed)
	}
	// A few events beyond the tokens are usual: parsers split a token, or send empty text.
	if record.Chunks > record.OutputTokens+max(record.OutputTokens/10, 2) {
		a.extraEvents.note(record.Chunks, record.OutputTokens)
	}
	if stream.usageFault != "" {
		a.impossible++
		a.firstImpossible = cmp.Or(a.firstImpossible, stream.usageFault)
	}
	if stream.choices > 1 {
		a.severalChoices++
	}
}

func (a *audit) warnings(res *Result) (warnings []Warning) {
	warn := func(when bool, code, format string, args ...any) {
		if when {
			warnings = append(warnings, Warning{code, fmt.Sprintf(format, args...)})
		}
	}
	of := res.Completed
	warn(a.noOutputUsage > 0, "no_usage",
		"the server gave no token counts for %d of %d replies, so each event counts as one token: throughput is too low and TPOT too high if events hold more",
		a.noOutputUsage, of)
	warn(a.noOutputUsage == 0 && a.noInputUsage > 0, "no_usage",
		"the server did not count the prompt of %d of %d requests, so input tokens are the client's own count", a.noInputUsage, of)
	warn(a.wrongInput.requests > 0, "isl_mismatch",
		"the server's count differed from the plan for %d of %d prompts, such as %d tokens for %d: use the served model's tokenizer and chat template, and check that the server does not cut prompts short",
		a.wrongInput.requests, of, a.wrongInput.got, a.wrongInput.want)
	warn(a.cutInput.requests > 0, "isl_mismatch",
		"the server cut %d of %d prompts short, such as to %d tokens from %d words, which flatters TTFT: give it a longer context",
		a.cutInput.requests, of, a.cutInput.got, a.cutInput.want)
	warn(a.short.requests > 0, "short_output",
		"%d of %d replies were shorter than asked, such as %d tokens for %d: check that the server honours ignore_eos and that its context holds prompt and reply",
		a.short.requests, of, a.short.got, a.short.want)
	warn(a.long.requests > 0, "long_output",
		"%d of %d replies were longer than asked, such as %d tokens for %d: check that the server honours the token limit",
		a.long.requests, of, a.long.got, a.long.want)
	warn(a.extraEvents.requests > 0, "usage_mismatch",
		"%d of %d replies had more token events than tokens, such as %d events for %d: the server's usage, and so TPOT and throughput, may be wrong",
		a.extraEvents.requests, of, a.extraEvents.got, a.extraEvents.want)
	warn(a.impossible > 0, "usage_mismatch",
		"%d of %d replies had token counts that cannot be true, such as %s: check the server's or the gateway's usage",
		a.impossible, of, a.firstImpossible)
	warnings = append(warnings, res.bufferedWarnings()...)
	warn(a.severalChoices > 0, "several_choices",
		"%d of %d replies had several choices: TPOT is that of one choice, but ITL mixes them and is too low", a.severalChoices, of)
	warn(a.hung > res.due()/20, "streams_hung",
		"%d of %d replies had stopped in the middle for over a second when the run cut them off, and count as cancelled: set an idle timeout to have them fail",
		a.hung, res.due())
	warn(a.warmupFailures > 0, "warmup_failed", "%d warm-up requests failed, the first with %s", a.warmupFailures, a.warmupError)

	hits, known := res.Figure("cache_hit_rate")
	ideal, _ := res.Figure("ideal_cache_hit_rate")
	warn(known && hits-ideal > maxSurpriseHits, "prefix_cache_hit",
		"the server found %.0f%% of the input in its prefix cache where the workload repeats %.0f%%, which flatters TTFT and throughput: send new prompts, as a new salt does, or flush the cache",
		100*hits, 100*ideal)
	return warnings
}

// bufferedWarnings judges the run and, if few of its streams were held back, each class and URL.
// A few streams in a small one may have met a pause, unless they are all that it has.
func (r *Result) bufferedWarnings() (warnings []Warning) {
	marks := func(part *Result, key groupKey) bool {
		held, surely, of := part.felt.HeldBack, part.felt.SurelyHeldBack, part.Completed
		many := surely > of/4 && (part == r || surely >= min(of, 4)) || held >= max(2*of/3, 8)
		if many {
			warnings = append(warnings, Warning{"buffered_stream", fmt.Sprintf(
				"%s%d of %d streams were held back and arrived in lumps, so TTFT is too high and TPOT and ITL too low: turn off response buffering and set TCP_NODELAY in the server and any proxy",
				key.prefix(), held, of)})
		}
		return many
	}
	if !marks(r, groupKey{}) {
		for _, kind := range []string{"class", "url"} {
			for _, name := range r.GroupNames(kind) {
				marks(r.Groups[kind][name], groupKey{kind, name})
			}
		}
	}
	return warnings
}

// judge returns the reasons for invalidity that follow from the rest of the result.
func (r *Result) judge() (reasons []string) {
	failed, ended := r.Failed, r.Completed+r.Failed
	if r.Settings.AllowOverflow {
		failed -= r.Errors[KindContextOverflow].Count
		ended -= r.Errors[KindContextOverflow].Count
	}
	switch rate := float64(failed) / float64(ended); {
	case rate > r.Settings.MaxErrorRate:
		kind := r.commonestError()
		reasons = append(reasons, fmt.Sprintf("%d of %d requests failed (%.3g%%, where %.3g%% is allowed), most with %s: %s",
			failed, ended, 100*rate, 100*r.Settings.MaxErrorRate, kind, r.Errors[kind].Example))
	case r.Completed == 0:
		reasons = append(reasons, "no request completed")
	}

	var codes []string
	for _, warning := range r.Warnings {
		if r.Settings.Strict && warning.Code != "simulated" && warning.Code != "few_samples" && !slices.Contains(codes, warning.Code) {
			codes = append(codes, warning.Code)
		}
	}
	if codes != nil {
		reasons = append(reasons, "a strict run had warnings: "+strings.Join(codes, ", "))
	}
	return reasons
}

func (r *Result) commonestError() ErrorKind {
	kinds := slices.Sorted(maps.Keys(r.Errors))
	if r.Settings.AllowOverflow {
		kinds = slices.DeleteFunc(kinds, func(kind ErrorKind) bool { return kind == KindContextOverflow })
	}
	if len(kinds) == 0 {
		return ""
	}
	return slices.MaxFunc(kinds, func(a, b ErrorKind) int { return cmp.Compare(r.Errors[a].Count, r.Errors[b].Count) })
}
