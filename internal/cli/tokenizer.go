package cli

import (
	"context"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// forReplay returns a replay's Tokenizer. It reaches the server with cfg's connection settings.
func forReplay(finder *loadgen.TokenizerFinder, cfg loadgen.Config) func(context.Context, string) (prompt.Encoder, string, error) {
	return func(ctx context.Context, model string) (prompt.Encoder, string, error) {
		if err := console.ReadEnvironment(&cfg); err != nil {
			return nil, "", err
		}
		server, err := loadgen.NewServer(cfg)
		if err != nil {
			return nil, "", err
		}
		found, err := finder.Find(ctx, loadgen.Setup{Server: server, Model: model})
		if found.Server != nil {
			return found.Server, found.Name, err
		}
		return prompt.Local(found.Local, tokenizer.ChatOptions{}), found.Name, err
	}
}
