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

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// A workload is identified by the Settings of its Plan, which are in every result. But Synthetic
// and Dataset may need the server's tokenizer to make a plan, and a resumed sweep may have no
// server, so those two, and a traffic.Mix of them, are identified by their fields.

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

// describe checks a Config and fills in its defaults, with no server and no real workload.
func describe(ctx context.Context, cfg loadgen.Config, identity map[string]any) (loadgen.Settings, error) {
	cfg.Model, cfg.Workload = cmp.Or(cfg.Model, "unknown"), settingsOnly(identity)
	return loadgen.Describe(ctx, cfg)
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

// identity returns what identifies a point's workload, or nil if its plan must be asked.
// Folders that earlier releases wrote are compared with it, so a new key must be left out at its default.
func (d digests) identity(ctx context.Context, p Point) (map[string]any, error) {
	if p.Identity != nil {
		return p.Identity, nil
	}
	if w, ok := synthetic(p.Config.Workload); ok {
		return d.ofSynthetic(ctx, w)
	}
	if mix, ok := p.Config.Workload.(traffic.Mix); ok {
		return d.ofMix(ctx, mix)
	}
	w, ok := p.Config.Workload.(loadgen.Dataset)
	if !ok {
		return nil, nil //nolint:nilnil // nil is an answer
	}
	identity, err := d.ofSynthetic(ctx, loadgen.Synthetic{
		OSL: w.OSL, Batch: w.Batch, Tokenizer: w.Tokenizer, Server: w.Server, Finder: w.Finder,
		ChatTemplate: w.ChatTemplate, ChatOptions: w.ChatOptions, Images: w.Images, ImageSize: w.ImageSize, Tools: w.Tools,
	})
	if err != nil {
		return nil, err
	}
	if d.datasets[w.Path] == "" {
		d.datasets[w.Path], err = fileDigest(w.Path)
	}
	identity["dataset"] = d.datasets[w.Path]
	return identity, err
}

// ofMix has each class's objective too, since a saved point holds the verdict on it.
func (d digests) ofMix(ctx context.Context, mix traffic.Mix) (map[string]any, error) {
	classes := map[string]any{}
	for i, class := range mix {
		prompts, err := d.identity(ctx, Point{Config: loadgen.Config{Workload: class.Base()}})
		if err != nil {
			return nil, err
		}
		settings := class.Settings()
		settings["place"], settings["slo"], settings["prompts"] = i+1, class.SLO, prompts
		classes[fmt.Sprint(settings["name"])] = settings
	}
	return map[string]any{"classes": classes}, nil
}

func (d digests) ofSynthetic(ctx context.Context, w loadgen.Synthetic) (map[string]any, error) {
	identity, err := d.ofTokenizer(ctx, w)
	if err != nil {
		return nil, err
	}
	identity["chat_template"], identity["token_ids"] = w.ChatTemplate, w.TokenIDs
	identity["prefix_len"], identity["prefixes"], identity["batch"] = w.PrefixLen, w.Prefixes, w.Batch
	identity["images"], identity["image_width"], identity["image_height"] = w.Images, w.ImageSize.X, w.ImageSize.Y
	maps.DeleteFunc(identity, func(_ string, value any) bool { return value == false || value == 0 })
	identity["isl"], identity["osl"], identity["range_ratio"] = w.ISL, w.OSL, cmp.Or(w.RangeRatio, 1)
	if len(w.ChatOptions.Args) > 0 {
		identity["chat_template_kwargs"] = w.ChatOptions.Args
	}
	if w.ChatOptions.Template != "" {
		identity["chat_template_file"] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(w.ChatOptions.Template)))
	}
	if w.Tools != nil {
		identity["tools"] = w.Tools.Digest()
	}
	if w.ChatOptions.Format != "" {
		identity["chat_format"] = w.ChatOptions.Format
	}
	return identity, nil
}

func (d digests) ofTokenizer(ctx context.Context, w loadgen.Synthetic) (map[string]any, error) {
	name, tok := "none", w.Tokenizer
	switch {
	case tok != nil:
		name = "given"
	case w.Server != nil:
		name = "server"
	case w.Finder != nil:
		found, err := w.Finder.Local(ctx, "", false)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) { // the server's may stand in
			return nil, err
		}
		name, tok = w.Finder.Name, found.Local
	}
	if tok == nil || d.tokenizers[tok] == nil {
		d.tokenizers[tok] = saved.TokenizerIdentity(name, tok)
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
