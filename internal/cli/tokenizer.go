package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

const (
	autoTokenizer   = "auto"
	serverTokenizer = "server"
	noTokenizer     = "none"

	// autoPatience is how long auto waits for the hub, and then for the server, to say anything.
	autoPatience = 3 * time.Second
)

// A tokenizerFlag is --tokenizer. It finds each model's tokenizer once, however many points use it.
type tokenizerFlag struct {
	value    string
	noServer bool // auto must not ask the server
	given    *tokenizer.Tokenizer
	found    map[tokenizerKey]foundTokenizer
}

type tokenizerKey struct {
	url, model string
	template   bool
}

// A foundTokenizer has a local tokenizer, the server's, or neither.
type foundTokenizer struct {
	name   string
	local  *tokenizer.Tokenizer
	server *loadgen.ServerTokenizer
}

// A tokenizerNeed says what auto may settle for.
type tokenizerNeed struct {
	template  bool                                 // it must have a chat template
	noServer  bool                                 // the server's is of no use
	quiet     bool                                 // going without needs no remark
	tryServer func(*loadgen.ServerTokenizer) error // if set, says why the server's will not do
}

func (t *tokenizerFlag) addFlag(flags *pflag.FlagSet) {
	flags.StringVar(&t.value, "tokenizer", cmp.Or(t.value, autoTokenizer),
		"the `NAME` of a folder, a file or a model on the hub; server, none, or auto, which tries the model's name and then the server")
}

// named reports whether the flag names files, here or on the hub.
func (t *tokenizerFlag) named() bool {
	return t.value != "" && t.value != autoTokenizer && t.value != serverTokenizer && t.value != noTokenizer
}

// check loads a named tokenizer, so that a wrong name is reported before anything else is done.
func (t *tokenizerFlag) check(cmd *cobra.Command) (err error) {
	if t.named() && t.given == nil {
		t.given, err = loadTokenizer(cmd, t.value)
	}
	return err
}

// forReplay returns a replay's Tokenizer. It reaches the server with cfg's connection settings.
func (t *tokenizerFlag) forReplay(cmd *cobra.Command, cfg loadgen.Config) func(context.Context, string) (prompt.Encoder, string, error) {
	return func(ctx context.Context, model string) (prompt.Encoder, string, error) {
		cfg.Model = model
		if err := console.ReadEnvironment(&cfg); err != nil {
			return nil, "", err
		}
		found, err := t.find(ctx, cmd, cfg, tokenizerNeed{tryServer: func(server *loadgen.ServerTokenizer) error {
			_, err := prompt.NewPool(ctx, server, 0, 0)
			return err
		}})
		if found.server != nil {
			return found.server, serverTokenizer, err
		}
		return prompt.Local(found.local, tokenizer.ChatOptions{}), found.name, err
	}
}

// find returns the tokenizer for cfg's model. It reaches the server with cfg's connection settings.
func (t *tokenizerFlag) find(ctx context.Context, cmd *cobra.Command, cfg loadgen.Config, need tokenizerNeed) (found foundTokenizer, err error) {
	key := tokenizerKey{cfg.URL, cfg.Model, need.template}
	if found, ok := t.found[key]; ok {
		return found, nil
	}
	switch {
	case t.named():
		err = t.check(cmd)
		found = foundTokenizer{name: t.value, local: t.given}
		if err == nil && need.template && !hasTemplate(t.given) {
			found.local, err = loadNamed(ctx, console.Hub(cmd), t.value, true)
		}
	case t.value == serverTokenizer:
		if found.server, err = loadgen.NewServerTokenizer(ctx, cfg); err != nil {
			err = fmt.Errorf("--tokenizer server: %w: give the tokenizer's folder or hub name instead", err)
		}
	case t.value != noTokenizer:
		found = t.auto(ctx, cmd, cfg, need)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return found, err
	}
	if t.found == nil {
		t.found = map[tokenizerKey]foundTokenizer{}
	}
	t.found[key] = found
	return found, nil
}

func (t *tokenizerFlag) auto(ctx context.Context, cmd *cobra.Command, cfg loadgen.Config, need tokenizerNeed) foundTokenizer {
	var reasons []string
	if namesFiles(cfg.Model) {
		client := console.Hub(cmd)
		client.Timeout = autoPatience
		tok, err := loadNamed(ctx, client, cfg.Model, need.template)
		if err == nil && need.template && !hasTemplate(tok) {
			err = fmt.Errorf("%s: %w", cfg.Model, tokenizer.ErrNoTemplate)
		}
		if err == nil {
			return foundTokenizer{name: cfg.Model, local: tok}
		}
		reasons = append(reasons, err.Error())
	}
	if !t.noServer && !need.noServer {
		probe, cancel := context.WithTimeout(ctx, autoPatience)
		defer cancel()
		server, err := loadgen.NewServerTokenizer(probe, cfg)
		if err == nil && need.tryServer != nil {
			err = need.tryServer(server)
		}
		if err == nil {
			return foundTokenizer{server: server}
		}
		reasons = append(reasons, err.Error())
	}
	if !need.quiet && ctx.Err() == nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Found no tokenizer, so prompt lengths are approximate: give one with --tokenizer.")
		for _, reason := range reasons {
			fmt.Fprintln(cmd.ErrOrStderr(), " ", display.Printable(reason))
		}
	}
	return foundTokenizer{}
}

// namesFiles reports whether a served model's name is a folder here, or has the form owner/name.
// An alias such as "llama" says nothing of the tokenizer, so the hub is not asked about it.
func namesFiles(model string) bool {
	if info, err := os.Stat(model); err == nil {
		return info.IsDir()
	}
	return strings.Contains(model, "/") && !looksLikePath(model)
}

func hasTemplate(tok *tokenizer.Tokenizer) bool {
	_, err := tok.Chat([]tokenizer.Message{{Role: "user", Content: "Hello"}}, tokenizer.ChatOptions{})
	return !errors.Is(err, tokenizer.ErrNoTemplate)
}

// loadTokenizer loads a tokenizer from a folder, a file or the hub, or fails.
func loadTokenizer(cmd *cobra.Command, name string) (*tokenizer.Tokenizer, error) {
	tok, err := loadNamed(cmd.Context(), console.Hub(cmd), name, false)
	if err != nil {
		return nil, fmt.Errorf("--tokenizer: %w", err)
	}
	return tok, nil
}

func loadNamed(ctx context.Context, client hub.Client, name string, withTemplate bool) (*tokenizer.Tokenizer, error) {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return tokenizer.Load(name)
	}
	if looksLikePath(name) {
		return nil, fmt.Errorf("there is no file or folder %s: give the folder that holds tokenizer.json, or a hub name such as Qwen/Qwen3-8B", name)
	}
	dir, err := client.Tokenizer(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("there is no folder %s here, and %w", name, err)
	}
	tok, err := tokenizer.Load(dir)
	if err == nil && withTemplate && !client.Complete && !hasTemplate(tok) {
		client.Complete = true
		return loadNamed(ctx, client, name, withTemplate)
	}
	return tok, err
}

func looksLikePath(name string) bool {
	name, _, _ = strings.Cut(name, "@")
	switch filepath.Ext(name) {
	case ".json", ".gz", ".model", ".gguf":
		return true
	}
	return strings.Count(name, "/") > 1 || strings.ContainsAny(name, `\:`) || strings.IndexAny(name, "./~") == 0 || strings.HasSuffix(name, "/")
}
