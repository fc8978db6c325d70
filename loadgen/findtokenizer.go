package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/prompt"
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

// A TokenizerFinder finds the tokenizer of the model that a run turns out to use. It remembers
// what it has found, so the points of a sweep should share one. It is safe for concurrent use,
// and must not be changed after its first use.
type TokenizerFinder struct {
	// Name is a folder, a file, a model on the hub, "server" for the server's tokenize route,
	// or "none". Empty or "auto" tries the model's name, then the server, and then goes without.
	Name string
	// Hub fetches tokenizers by name; see [hub.FromEnv]. The zero value fetches none.
	Hub hub.Client
	// NoServer keeps "auto" from asking the server.
	NoServer bool
	// OnMissing, if set, is told why "auto" went without, where that makes lengths approximate.
	OnMissing func(reasons []error)

	mu    sync.Mutex
	named *tokenizer.Tokenizer
	found map[tokenizerKey]FoundTokenizer
}

// A FoundTokenizer has a local tokenizer, the server's, or neither.
type FoundTokenizer struct {
	Name   string // for Plan.Tokenizer; empty if there is neither
	Local  *tokenizer.Tokenizer
	Server *ServerTokenizer
}

// A tokenizerNeed says what a workload can use.
type tokenizerNeed struct {
	template  bool                         // it must have a chat template
	noServer  bool                         // auto should not settle for the server's
	quiet     bool                         // going without needs no remark
	tryServer func(*ServerTokenizer) error // if set, says why the server's will not do
}

type tokenizerKey struct {
	url, model         string
	template, noServer bool
}

// Find returns a tokenizer for a workload that builds its own prompts. With withTemplate, "auto"
// passes over files that have no chat template, and such files that Name gives are an error that
// matches [tokenizer.ErrNoTemplate].
//
// With no setup.Server, it looks only for files, and does not call OnMissing. With no setup.Model
// either, it loads only those that Name gives, which shows a wrong name before a run.
func (f *TokenizerFinder) Find(ctx context.Context, setup Setup, withTemplate bool) (FoundTokenizer, error) {
	filesOnly := setup.Server == nil
	if filesOnly && f.Name == serverTokenizer {
		return FoundTokenizer{}, nil
	}
	makesPool := func(server *ServerTokenizer) error {
		_, err := prompt.NewPool(ctx, server, 0, 0)
		return err
	}
	found, err := f.find(ctx, setup, tokenizerNeed{template: withTemplate, noServer: filesOnly, quiet: filesOnly, tryServer: makesPool})
	if withTemplate && found.Local != nil && !hasTemplate(found.Local) {
		return FoundTokenizer{}, fmt.Errorf("%s: %w", found.Name, tokenizer.ErrNoTemplate)
	}
	return found, err
}

func (f *TokenizerFinder) find(ctx context.Context, setup Setup, need tokenizerNeed) (found FoundTokenizer, err error) {
	key := tokenizerKey{model: setup.Model, template: need.template, noServer: need.noServer}
	if setup.Server != nil {
		key.url = setup.Server.address("")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if found, ok := f.found[key]; ok {
		return found, nil
	}
	switch f.Name {
	case noTokenizer:
	case "", autoTokenizer:
		found = f.auto(ctx, setup, need)
	case serverTokenizer:
		found, err = askServer(ctx, setup)
		if err != nil {
			err = fmt.Errorf("TokenizerFinder.Name server: %w: give the tokenizer's folder or hub name instead", err)
		}
	default:
		found, err = f.loadNamed(ctx, need.template)
		if setup.forBatches && errors.Is(err, errors.ErrUnsupported) { // most encoders' are WordPiece or Unigram
			if fromServer, refusal := askServer(ctx, setup); refusal == nil {
				found, err = fromServer, nil
			}
		}
	}
	if err != nil {
		return FoundTokenizer{}, err
	}
	if ctx.Err() != nil {
		return FoundTokenizer{}, ctx.Err()
	}
	if f.found == nil {
		f.found = map[tokenizerKey]FoundTokenizer{}
	}
	f.found[key] = found
	return found, nil
}

func (f *TokenizerFinder) loadNamed(ctx context.Context, withTemplate bool) (FoundTokenizer, error) {
	if f.named == nil || withTemplate && !hasTemplate(f.named) {
		tok, err := loadTokenizer(ctx, f.Hub, f.Name, withTemplate)
		if err != nil {
			return FoundTokenizer{}, fmt.Errorf("TokenizerFinder.Name: %w", err)
		}
		f.named = tok
	}
	return FoundTokenizer{Name: f.Name, Local: f.named}, nil
}

func (f *TokenizerFinder) auto(ctx context.Context, setup Setup, need tokenizerNeed) FoundTokenizer {
	if setup.Model == "" && setup.Server != nil && !f.NoServer { // a dry run has not asked
		served, _ := setup.Server.check(ctx, "", false) // askServer will meet any error again
		setup.Model = served.name
	}
	var reasons []error
	if namesFiles(setup.Model) {
		client := f.Hub
		client.Timeout, client.Optional = cmp.Or(client.Timeout, autoPatience), true
		tok, err := loadTokenizer(ctx, client, setup.Model, need.template)
		if err == nil && need.template && !hasTemplate(tok) {
			err = fmt.Errorf("%s: %w", setup.Model, tokenizer.ErrNoTemplate)
		}
		if err == nil {
			return FoundTokenizer{Name: setup.Model, Local: tok}
		}
		reasons = append(reasons, err)
	}
	if !f.NoServer && !need.noServer {
		probe, cancel := context.WithTimeout(ctx, autoPatience)
		defer cancel()
		found, err := askServer(probe, setup)
		if err == nil && need.tryServer != nil {
			err = need.tryServer(found.Server)
		}
		if err == nil {
			return found
		}
		reasons = append(reasons, err)
	}
	if f.OnMissing != nil && !need.quiet && ctx.Err() == nil {
		f.OnMissing(reasons)
	}
	return FoundTokenizer{}
}

func askServer(ctx context.Context, setup Setup) (FoundTokenizer, error) {
	if setup.Server == nil {
		return FoundTokenizer{}, errors.New("Setup.Server is nil")
	}
	tok, err := newServerTokenizer(ctx, setup.Server, setup.Model)
	return FoundTokenizer{Name: serverTokenizer, Server: tok}, err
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
	_, err := tok.Chat(hello, tokenizer.ChatOptions{})
	return !errors.Is(err, tokenizer.ErrNoTemplate)
}

// loadTokenizer loads a tokenizer from a folder, a file or the hub.
func loadTokenizer(ctx context.Context, client hub.Client, name string, withTemplate bool) (*tokenizer.Tokenizer, error) {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return tokenizer.Load(name)
	}
	if looksLikePath(name) {
		return nil, fmt.Errorf("there is no file or folder %s: "+
			"give the folder that holds tokenizer.json, or a hub name such as Qwen/Qwen3-8B", name)
	}
	dir, err := client.Tokenizer(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("there is no folder %s here, and %w", name, err)
	}
	tok, err := tokenizer.Load(dir)
	if err == nil && withTemplate && !client.Complete && !hasTemplate(tok) {
		client.Complete = true // the cache may hold a partial download
		return loadTokenizer(ctx, client, name, withTemplate)
	}
	return tok, err
}

func looksLikePath(name string) bool {
	name, _, _ = strings.Cut(name, "@")
	switch filepath.Ext(name) {
	case ".json", ".gz", ".model", ".gguf":
		return true
	}
	return strings.Count(name, "/") > 1 || strings.ContainsAny(name, `\:`) ||
		strings.IndexAny(name, "./~") == 0 || strings.HasSuffix(name, "/")
}
