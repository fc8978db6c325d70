package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// base returns the [loadgen.Synthetic] or [loadgen.Dataset] that the class is built on. It has the
// class's lengths where they are fixed.
func (c Class) base() loadgen.Workload {
	p := c.Prompts
	if !c.ISL.varies() {
		p.ISL = cmp.Or(c.ISL.Quantile(0), p.ISL)
	}
	if !c.OSL.varies() {
		p.OSL = cmp.Or(c.OSL.Quantile(0), p.OSL)
	}
	if c.Dataset == "" {
		return p
	}
	return loadgen.Dataset{
		Path: c.Dataset, OSL: p.OSL, Batch: p.Batch, Tokenizer: p.Tokenizer, Server: p.Server, Finder: p.Finder,
		ChatTemplate: p.ChatTemplate, ChatOptions: p.ChatOptions, Images: p.Images, ImageSize: p.ImageSize, Tools: p.Tools,
	}
}

// settings identifies what the class sends, together with the settings of its base. It holds no credential.
func (c Class) settings() map[string]any {
	settings := map[string]any{
		"name": c.label(), "share": cmp.Or(c.Share, 1), "api": string(c.API), "model": c.Model, "system_len": c.SystemLen,
		"isl": c.ISL.String(), "osl": c.OSL.String(), "turns": c.Turns.String(), "think": c.Think.String(),
		"no_stream": c.NoStream, "allow_eos": c.AllowEOS, "max_tokens_field": c.MaxTokensField,
	}
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == "" || value == 0 || value == (*bool)(nil) })
	maps.Copy(settings, secret.Identify(c.Header, c.ExtraBody))
	return settings
}

// composed reports whether the class's generated prompts need more than a Synthetic can do.
func (c Class) composed() bool {
	return c.ISL.varies() || c.OSL.varies() || c.converses() || c.SystemLen > 0
}

// route returns what the engine needs to know of the class.
func (c Class) route() loadgen.Class {
	return loadgen.Class{
		Name: c.label(), API: c.API, Model: c.Model, SLO: c.SLO,
		NoStream: c.NoStream, AllowEOS: c.AllowEOS, MaxTokensField: c.MaxTokensField,
	}
}

// routed reports whether the class has any of those settings of its own.
func (c Class) routed() bool { return c.route() != loadgen.Class{Name: c.label()} }

func (c Class) plain() bool {
	return !c.composed() && c.validate() == nil && c.Name == "" && !c.routed() && len(c.Header)+len(c.ExtraBody) == 0
}

// length returns a distribution that was given, or else what a Synthetic makes of a length.
func (c Class) length(given Distribution[int], length int) Distribution[int] {
	if given.varies() {
		return given
	}
	longest := float64(cmp.Or(given.Quantile(0), length, defaultLength))
	shortest := max(math.Floor(longest*cmp.Or(c.Prompts.RangeRatio, 1)), 1)
	if shortest >= longest {
		return Fixed(int(longest))
	}
	ends := call{name: "uniform", unit: counts, named: arguments{"min": shortest, "max": longest}}
	quantile, _ := uniform(ends.named, counts) // both ends are there
	return Distribution[int]{ends.String(), quantile, shortest, longest}
}

func (c Class) explain(err error) error {
	if c.Name == "" {
		return err
	}
	return fmt.Errorf("class %q: %w", c.Name, err)
}

func (c Class) converses() bool { return c.Turns.Quantile(1) > 1 }

// generatedKey names a setting that only generated prompts can have, if the class has any.
func (c Class) generatedKey() string {
	switch p := c.Prompts; {
	case c.ISL.given() || p.ISL > 0:
		return "isl"
	case c.converses():
		return "turns"
	case c.SystemLen > 0:
		return "system-len"
	case p.RangeRatio > 0:
		return "range-ratio"
	case p.PrefixLen > 0:
		return "prefix-len"
	case p.Prefixes > 0:
		return "prefixes"
	case p.TokenIDs:
		return "token-ids"
	}
	return ""
}

func (c Class) validate() error {
	switch {
	case !(c.Share >= 0) || math.IsInf(c.Share, 1) || c.SystemLen < 0 || c.Think.Quantile(0) < 0:
		return errors.New("its share, system prompt and think time must be finite and not negative")
	case c.Dataset != "" && c.generatedKey() != "":
		return fmt.Errorf("%s shapes generated prompts, and a dataset's are sent as they are: drop one of the two", c.generatedKey())
	case c.Think.Quantile(1) > 0 && !c.converses():
		return errors.New("a think time is the pause between turns: give more than one turn, or no think time")
	case c.Prompts.Prefixes > 1 && c.Prompts.PrefixLen == 0 && c.SystemLen == 0:
		return errors.New("shared prefixes need a length: give Synthetic.PrefixLen or Class.SystemLen")
	case c.Prompts.RangeRatio > 0 && c.Prompts.RangeRatio < 1 && (c.ISL.varies() || c.OSL.varies()):
		return errors.New("a range ratio and a distribution both vary the lengths: drop one of the two")
	}
	for _, d := range []Distribution[int]{c.ISL, c.OSL, c.Turns} {
		if d.given() && d.Quantile(0) < 1 {
			return errors.New("lengths and turns must be 1 or more")
		}
	}
	return nil
}
