package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// A workload is identified by the Settings of its Plan, which are in every result. But Synthetic
// and Dataset may need the server's tokenizer to make a plan, and a resumed sweep may have no
// server, so those two, a traffic.Mix of them and an AgentX replay are identified by their fields.

// workloadDifferences prepares a saved point's workload, and names how it has changed.
func workloadDifferences(ctx context.Context, old Outcome) ([]string, error) {
	cfg := old.Config
	cfg.Model = old.Result.Settings.Model
	now, err := loadgen.Describe(ctx, cfg)
	if err != nil {
		return nil, err
	}
	was := old.Result.Settings
	return jsontext.Diff(map[string]any{"workload": was.Workload}, map[string]any{"workload": now.Workload}), nil
}

// settingsOnly is a workload that has settings and sends nothing.
type settingsOnly map[string]any

func (w settingsOnly) Prepare(context.Context, loadgen.Setup) (plan loadgen.Plan, err error) {
	plan.Script = func(context.Context, *loadgen.Session) error { return nil }
	if w != nil {
		plan.Settings, err = json.Marshal(w)
	}
	return plan, err
}

// digests hold those of tokenizers and datasets, which are slow to take and shared by many points.
type digests struct {
	tokenizers map[*tokenizer.Tokenizer]map[string]any
	datasets   map[string]string
}

// identity returns what identifies a workload, or nil if its plan must be asked.
// Folders that earlier releases wrote are compared with it, so a new key must be left out at its default.
func (d digests) identity(ctx context.Context, workload loadgen.Workload) (map[string]any, error) {
	if w, ok := synthetic(workload); ok {
		return d.ofPrompts(ctx, w, "")
	}
	switch w := workload.(type) {
	case loadgen.Dataset:
		return d.ofPrompts(ctx, loadgen.Synthetic{
			OSL: w.OSL, Batch: w.Batch, Tokenizer: w.Tokenizer, Server: w.Server, Finder: w.Finder,
			ChatTemplate: w.ChatTemplate, ChatOptions: w.ChatOptions, Images: w.Images, ImageSize: w.ImageSize, Tools: w.Tools,
		}, w.Path)
	case traffic.Mix:
		return d.ofMix(ctx, w)
	case player.Workload:
		if w.Scenario != nil {
			return d.ofAgentX(ctx, w)
		}
	}
	return nil, nil //nolint:nilnil // nil is an answer
}

// setGiven adds the values that are not zero.
func setGiven(identity, values map[string]any) map[string]any {
	for key, value := range values {
		if !reflect.ValueOf(value).IsZero() {
			identity[key] = value
		}
	}
	return identity
}

func (d digests) ofAgentX(ctx context.Context, w player.Workload) (map[string]any, error) {
	identity, err := d.ofTokenizer(ctx, loadgen.Synthetic{Finder: w.Finder})
	if err != nil {
		return nil, err
	}
	return setGiven(identity, map[string]any{
		"scenario": "agentx", "corpus": w.Corpus.Digest, "speed": cmp.Or(w.Speed, 1), "max_context_length": w.MaxContext,
		"idle_cap_ns": w.IdleCap, "session_headers": strings.Join(w.Affinity.Headers, ","), "once": w.Once,
	}), nil
}

// ofMix has each class's SLO too, since a saved point holds the verdict on it.
func (d digests) ofMix(ctx context.Context, mix traffic.Mix) (map[string]any, error) {
	classes := map[string]any{}
	for i, c := range mix {
		prompts, err := d.ofPrompts(ctx, c.Prompts, c.Dataset)
		if err != nil {
			return nil, err
		}
		classes[cmp.Or(c.Name, "all")] = setGiven(secret.Identify(c.Header, c.ExtraBody), map[string]any{
			"place": i + 1, "share": cmp.Or(c.Share, 1), "api": c.API, "model": c.Model, "slo": c.SLO, "prompts": prompts,
			"system_len": c.SystemLen, "isl": c.ISL.String(), "osl": c.OSL.String(), "turns": c.Turns.String(), "think": c.Think.String(),
			"no_stream": c.NoStream, "allow_eos": c.AllowEOS, "max_tokens_field": c.MaxTokensField,
		})
	}
	return map[string]any{"classes": classes}, nil
}

// ofPrompts identifies generated prompts, or those of a dataset if it is given a path.
func (d digests) ofPrompts(ctx context.Context, w loadgen.Synthetic, dataset string) (map[string]any, error) {
	identity, err := d.ofTokenizer(ctx, w)
	if err == nil && dataset != "" && d.datasets[dataset] == "" {
		d.datasets[dataset], err = fileDigest(dataset)
	}
	if err != nil {
		return nil, err
	}
	identity["isl"], identity["osl"], identity["range_ratio"] = w.ISL, w.OSL, cmp.Or(w.RangeRatio, 1)
	if len(w.ChatOptions.Args) > 0 {
		identity["chat_template_kwargs"] = w.ChatOptions.Args
	}
	if w.ChatOptions.Template != "" {
		identity["chat_template_file"] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(w.ChatOptions.Template)))
	}
	if w.Tools != nil {
		list, _ := w.Tools.MarshalJSON() // it never fails
		identity["tools"] = fmt.Sprintf("%.8x", sha256.Sum256(list))
	}
	return setGiven(identity, map[string]any{
		"dataset": d.datasets[dataset], "chat_template": w.ChatTemplate, "chat_format": w.ChatOptions.Format, "token_ids": w.TokenIDs,
		"prefix_len": w.PrefixLen, "prefixes": w.Prefixes, "batch": w.Batch,
		"images": w.Images, "image_width": w.ImageSize.X, "image_height": w.ImageSize.Y,
	}), nil
}

// ofTokenizer holds wherever a resumed sweep finds the files. A name alone will not do, since
// most tokenizers are called tokenizer.json.
func (d digests) ofTokenizer(ctx context.Context, w loadgen.Synthetic) (map[string]any, error) {
	name, tok := "none", w.Tokenizer
	switch {
	case tok != nil:
		name = "given"
	case w.Server != nil:
		name = "server"
	case w.Finder != nil:
		found, err := w.Finder.Find(ctx, loadgen.Setup{}, false)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) { // the server's may stand in
			return nil, err
		}
		name, tok = w.Finder.Name, found.Local
	}
	if absolute, err := filepath.Abs(cmp.Or(name, "auto")); err == nil {
		name = filepath.Base(absolute)
	}
	if tok == nil {
		return map[string]any{"tokenizer": name}, nil
	}
	if d.tokenizers[tok] == nil {
		ids := make([]int, tok.Len())
		for id := range ids {
			ids[id] = id
		}
		d.tokenizers[tok] = map[string]any{"tokenizer": name, "vocabulary": digest(tok.Decode(ids))}
	}
	return maps.Clone(d.tokenizers[tok]), nil
}

func fileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}
