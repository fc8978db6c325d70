package loadgen

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"slices"
	"sync/atomic"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// Dataset is a workload of the prompts in a file, in order and unsalted.
//
// The file is JSON Lines or a JSON array, gzipped or not, of up to 8 GiB. Each entry has a
// "prompt" (text or token ids), chat "messages", ShareGPT "conversations", of which the first
// user turn is sent, or another common shape; docs/reference/prompts.md lists them. A recorded answer is
// not sent. An entry's lengths, tools, images and request fields are, or else they are named in
// the warning "dataset_unsent".
//
// By default each prompt is measured once. A longer run starts over, with the warning
// "dataset_repeated". Entries with "warmup": true are never measured. Warm-up takes those or,
// if there are none, prompts from the end, altering any that is also measured.
type Dataset struct {
	// Path names the file.
	Path string
	// OSL is the number of tokens to ask for where an entry has no "output_tokens". Zero means
	// the length of the recorded reply, or else 1024.
	OSL int
	// Batch is the number of prompts in a request on the embeddings and rerank APIs, as in [Synthetic].
	Batch int
	// Images and ImageSize add pictures to each prompt, as in [Synthetic]. Tools go with each entry that has none.
	Images    int
	ImageSize image.Point
	Tools     *Tools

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
	attachmentSettings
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
	if size := d.Batch; size != 0 || setup.API.batched() {
		d.Batch, d.OSL = 0, 0
		return PrepareBatches(setup, size, func(setup Setup) (Plan, error) { return d.PrepareRequests(ctx, setup) })
	}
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
	album, err := newAlbum(setup, count.template, d.Images, d.ImageSize, 0)
	if err != nil {
		return Plan{}, err
	}
	if _, err := count.addTools(ctx, d.Tools, d.Finder, setup); err != nil {
		return Plan{}, err
	}
	all, digest, err := d.read(ctx, dataset.Target{
		Templated: count.template != prompt.NoTemplate,
		API:       string(setup.API),
		Sampling:  setup.API == Chat || cmp.Or(setup.API, Completions) == Completions,
	})
	if err != nil {
		return Plan{}, err
	}
	entries, marked := splitWarmup(all)
	if len(entries) == 0 {
		return Plan{}, fmt.Errorf("%s holds no prompts to measure", d.Path)
	}
	script := &datasetScript{size: len(entries), album: album}
	plan := Plan{Request: script.request, Finish: script.finish, Tokenizer: count.name}
	measured := cmp.Or(min(setup.Requests, len(entries)), len(entries))
	if setup.defaultRequests {
		plan.Sessions, measured = len(entries), len(entries)
	}
	warmup := marked[:min(len(marked), setup.Warmup)]
	if len(marked) == 0 {
		warmup = warmupEntries(entries, setup.Warmup, measured)
	}
	requests, err := d.requests(ctx, setup.API, count, slices.Concat(warmup, entries[:measured]))
	if err != nil {
		return Plan{}, count.explain(err)
	}
	script.warmup, script.measured = requests[:len(warmup)], requests[len(warmup):]
	for _, req := range script.measured {
		plan.ContextNeeded = max(plan.ContextNeeded, req.InputTokens+cmp.Or(setup.MaxTokens, req.OutputTokens))
	}
	plan.Warnings = d.warnings(count, entries[:measured])
	plan.Settings, err = json.Marshal(datasetSettings{"dataset/1", len(entries), digest, d.OSL, count.settings(), album.settings(d.Tools)})
	return plan, err
}

func (d Dataset) read(ctx context.Context, to dataset.Target) (entries []dataset.Entry, digest string, err error) {
	hash := sha256.New()
	for entry, err := range dataset.Entries(d.Path) {
		if err != nil {
			return nil, "", err
		}
		if ctx.Err() != nil {
			return nil, "", ctx.Err()
		}
		ok, err := entry.Fit(to)
		if errors.Is(err, dataset.ErrNeedsTemplate) {
			err = fmt.Errorf("%w: add Config.API chat or Dataset.ChatTemplate", err)
		}
		if err != nil {
			return nil, "", d.lineError(entry, err)
		}
		if !ok {
			continue
		}
		entries = append(entries, entry)
		work := []any{entry.Text, entry.IDs, entry.Messages, entry.OutputTokens, len(entry.Reply), entry.Warmup}
		if len(entry.Fields) > 0 {
			work = append(work, entry.Fields)
		}
		if entry.Tools != nil {
			work = append(work, entry.Tools.Chat)
		}
		_ = json.NewEncoder(hash).Encode(work)
	}
	return entries, fmt.Sprintf("%x", hash.Sum(nil)), nil
}

func (d Dataset) lineError(entry dataset.Entry, err error) error {
	return fmt.Errorf("%s: line %d: %w", d.Path, entry.Line, err)
}

// splitWarmup takes out the entries that are marked as warm-up. It overwrites all.
func splitWarmup(all []dataset.Entry) (rest, marked []dataset.Entry) {
	for _, entry := range all {
		if entry.Warmup {
			marked = append(marked, entry)
		}
	}
	return slices.DeleteFunc(all, func(e dataset.Entry) bool { return e.Warmup }), marked
}

// warmupEntries counts back from the end. A prompt that is also measured gets another start,
// so that warm-up does not leave it in the server's prefix cache.
func warmupEntries(entries []dataset.Entry, warmup, measured int) []dataset.Entry {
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
			entry.Messages[0] = entry.Messages[0].Prefixed(mark)
		default:
			entry.Text = mark + entry.Text
		}
	}
	return chosen
}

func (d Dataset) warnings(count counting, entries []dataset.Entry) (warnings []Warning) {
	unset := func(e dataset.Entry) bool { return e.OutputTokens == 0 }
	if d.OSL > 0 && !slices.ContainsFunc(entries, unset) && slices.ContainsFunc(entries, func(e dataset.Entry) bool { return e.OutputTokens != d.OSL }) {
		warnings = append(warnings, Warning{"osl_ignored", fmt.Sprintf("every prompt has its own output_tokens, so the OSL of %d was not used", d.OSL)})
	}
	if d.OSL == 0 && count.counter == nil && slices.ContainsFunc(entries, func(e dataset.Entry) bool { return unset(e) && e.Reply != "" }) {
		warnings = append(warnings, Warning{"no_tokenizer", "with no tokenizer, the lengths of the recorded replies are estimated at four bytes a token"})
	}
	if unsent := dataset.Unsent(entries); unsent != "" {
		warnings = append(warnings, Warning{"dataset_unsent", "the dataset has more than was sent, so the work may differ from its maker's: " + unsent})
	}
	return warnings
}

type datasetScript struct {
	measured, warmup []Request
	size             int
	album            album
	repeated         atomic.Bool
}

func (s *datasetScript) request(index int, warmup bool) Request {
	if warmup {
		return s.album.addTo(s.warmup[index%len(s.warmup)], index, warmup)
	}
	if index >= s.size {
		s.repeated.Store(true)
	}
	return s.album.addTo(s.measured[index%len(s.measured)], index, warmup)
}

func (s *datasetScript) finish(res *Result) {
	if s.repeated.Load() {
		res.Warnings = append(res.Warnings, Warning{"dataset_repeated", fmt.Sprintf(
			"the run needed more than the dataset's %d prompts and sent them again, so the server's prefix cache may flatter it", s.size)})
	}
}
