package loadgen

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// Dataset is a workload of the prompts in a file, in order and unsalted.
//
// The file is JSON Lines or a JSON array, gzipped or not, of up to 8 GiB. Each entry has a
// "prompt" (text or token ids), chat "messages", or ShareGPT "conversations", of which the first
// user turn is sent. It may also have "output_tokens" and "input_tokens".
//
// By default each prompt is measured once. A longer run starts over, with the warning
// "dataset_repeated". Entries with "warmup": true are never measured. Warm-up takes those or,
// if there are none, prompts from the end, altering any that is also measured.
type Dataset struct {
	// Path names the file.
	Path string
	// OSL is the number of tokens to ask for where an entry has no "output_tokens". Zero means
	// the length of ShareGPT's recorded reply, or else 1024.
	OSL int

	// Tokenizer counts the prompts, to check the server's count. It may be nil.
	Tokenizer *tokenizer.Tokenizer
	// Server does that when Tokenizer is nil, with a call for each prompt before the run.
	Server *ServerTokenizer
	// Finder, ChatTemplate and ChatOptions mean what they do in [Synthetic].
	Finder       *TokenizerFinder
	ChatTemplate bool
	ChatOptions  tokenizer.ChatOptions
}

type datasetSettings struct {
	Generator string `json:"generator"`
	Prompts   int    `json:"prompts"`
	SHA256    string `json:"sha256"` // of the prompts, however the file is saved
	OSL       int    `json:"osl,omitzero"`
	templateSettings
}

// Prepare reads the whole file, so that a bad line stops the run before it starts.
func (d Dataset) Prepare(ctx context.Context, setup Setup) (Plan, error) {
	plan, err := d.PrepareRequests(ctx, setup)
	if err == nil {
		plan.Script, plan.Request = singleScript(plan.Request), nil
	}
	return plan, err
}

// PrepareRequests is like Prepare, but its plan has a Request, for another workload to build on.
func (d Dataset) PrepareRequests(ctx context.Context, setup Setup) (Plan, error) {
	if d.OSL < 0 {
		return Plan{}, errors.New("OSL must not be negative")
	}
	count := newCounting(setup, d.ChatTemplate, d.ChatOptions)
	count.use(FoundTokenizer{Local: d.Tokenizer, Server: d.Server})
	// A call to the server for each prompt is worth its time only to render the template.
	need := tokenizerNeed{noServer: count.template != prompt.OnClient, quiet: true}
	if err := count.find(ctx, d.Finder, setup, need); err != nil {
		return Plan{}, err
	}
	if err := count.validate(); err != nil {
		return Plan{}, err
	}
	all, digest, err := d.read(ctx, count)
	if err != nil {
		return Plan{}, err
	}
	entries, marked := splitWarmup(all)
	if len(entries) == 0 {
		return Plan{}, fmt.Errorf("%s holds no prompts to measure", d.Path)
	}
	script := &datasetScript{size: len(entries)}
	plan := Plan{Request: script.request, Finish: script.finish, Tokenizer: count.name}
	measured := cmp.Or(min(setup.Requests, len(entries)), len(entries))
	if setup.defaultRequests {
		plan.Sessions, measured = len(entries), len(entries)
	}
	warmup := marked[:min(len(marked), setup.Warmup)]
	if len(marked) == 0 {
		warmup = warmupEntries(entries, setup.Warmup, measured)
	}
	requests, err := d.requests(ctx, count, slices.Concat(warmup, entries[:measured]))
	if err != nil {
		return Plan{}, count.explain(err)
	}
	script.warmup, script.measured = requests[:len(warmup)], requests[len(warmup):]
	plan.Warnings = d.warnings(count, entries[:measured])
	plan.Settings, err = json.Marshal(datasetSettings{"dataset/1", len(entries), digest, d.OSL, count.settings()})
	return plan, err
}

// A datasetEntry keeps, of a ShareGPT conversation, only the opening and the reply to it.
type datasetEntry struct {
	dataset.Entry
	reply string
}

func (d Dataset) read(ctx context.Context, count counting) (entries []datasetEntry, digest string, err error) {
	hash := sha256.New()
	for next, err := range dataset.Entries(d.Path) {
		if err != nil {
			return nil, "", err
		}
		if ctx.Err() != nil {
			return nil, "", ctx.Err()
		}
		entry := datasetEntry{Entry: next}
		if entry.Kind == dataset.ShareGPT {
			entry.Messages, entry.reply, err = entry.Opening()
			if err != nil {
				return nil, "", d.lineError(entry, err)
			}
			if entry.Messages == nil {
				continue // the published files have conversations in which the user never speaks
			}
		}
		if err := entry.fitTemplate(count.template); err != nil {
			return nil, "", d.lineError(entry, err)
		}
		entries = append(entries, entry)
		_ = json.NewEncoder(hash).Encode([]any{entry.Text, entry.IDs, entry.Messages, entry.OutputTokens, len(entry.reply), entry.Warmup})
	}
	return entries, fmt.Sprintf("%x", hash.Sum(nil)), nil
}

func (d Dataset) lineError(entry datasetEntry, err error) error {
	return fmt.Errorf("%s: line %d: %w", d.Path, entry.Line, err)
}

// fitTemplate leaves an entry with messages exactly if a template will be applied to it.
func (e *datasetEntry) fitTemplate(template prompt.Template) error {
	switch templated := template != prompt.NoTemplate; {
	case e.Kind == dataset.IDs && templated:
		return errors.New("token ids can be sent only to the completions API, with no chat template")
	case e.Kind == dataset.Text && templated:
		e.Text, e.Messages = "", []dataset.Message{{Role: "user", Content: e.Text}}
	case templated || e.Messages == nil:
	case e.Kind == dataset.ShareGPT || len(e.Messages) == 1 && e.Messages[0].Role == "user":
		e.Text, e.Messages = e.Messages[len(e.Messages)-1].Content, nil
	default:
		return errors.New("a conversation needs the chat template: add Config.API chat or Dataset.ChatTemplate")
	}
	return nil
}

// splitWarmup takes out the entries that are marked as warm-up. It overwrites all.
func splitWarmup(all []datasetEntry) (rest, marked []datasetEntry) {
	for _, entry := range all {
		if entry.Warmup {
			marked = append(marked, entry)
		}
	}
	return slices.DeleteFunc(all, func(e datasetEntry) bool { return e.Warmup }), marked
}

// warmupEntries counts back from the end. A prompt that is also measured gets another start,
// so that warm-up does not leave it in the server's prefix cache.
func warmupEntries(entries []datasetEntry, warmup, measured int) []datasetEntry {
	const mark = "(Warm-up.) "
	chosen := slices.Clone(entries[max(len(entries)-warmup, 0):])
	slices.Reverse(chosen)
	for i := len(entries) - measured; i < len(chosen); i++ {
		entry := &chosen[i]
		entry.InputTokens = 0
		switch {
		case entry.IDs != nil:
			entry.IDs = slices.Clone(entry.IDs)
			slices.Reverse(entry.IDs)
		case entry.Messages != nil:
			entry.Messages = slices.Clone(entry.Messages)
			entry.Messages[0].Content = mark + entry.Messages[0].Content
		default:
			entry.Text = mark + entry.Text
		}
	}
	return chosen
}

func (d Dataset) warnings(count counting, entries []datasetEntry) (warnings []Warning) {
	unset := func(e datasetEntry) bool { return e.OutputTokens == 0 }
	if d.OSL > 0 && !slices.ContainsFunc(entries, unset) && slices.ContainsFunc(entries, func(e datasetEntry) bool { return e.OutputTokens != d.OSL }) {
		warnings = append(warnings, Warning{"osl_ignored", fmt.Sprintf("every prompt has its own output_tokens, so the OSL of %d was not used", d.OSL)})
	}
	if d.OSL == 0 && count.counter == nil && slices.ContainsFunc(entries, func(e datasetEntry) bool { return unset(e) && e.reply != "" }) {
		warnings = append(warnings, Warning{"no_tokenizer", "with no tokenizer, the lengths of the recorded replies are estimated at four bytes a token"})
	}
	return warnings
}

type datasetScript struct {
	measured, warmup []Request
	size             int
	repeated         atomic.Bool
}

func (s *datasetScript) request(index int, warmup bool) Request {
	if warmup {
		return s.warmup[index%len(s.warmup)]
	}
	if index >= s.size {
		s.repeated.Store(true)
	}
	return s.measured[index%len(s.measured)]
}

func (s *datasetScript) finish(res *Result) {
	if s.repeated.Load() {
		res.Warnings = append(res.Warnings, Warning{"dataset_repeated", fmt.Sprintf(
			"the run needed more than the dataset's %d prompts and sent them again, so the server's prefix cache may flatter it", s.size)})
	}
}
