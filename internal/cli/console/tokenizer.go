package console

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// AddTokenizerFlag adds --tokenizer. Call [StartFinder] once the flags are parsed.
func AddTokenizerFlag(flags *pflag.FlagSet) *loadgen.TokenizerFinder {
	finder := new(loadgen.TokenizerFinder)
	flags.StringVar(&finder.Name, "tokenizer", "auto",
		"the `NAME` of a folder, a file or a model on the hub; server, none, or auto, which tries the model's name and then the server")
	return finder
}

// StartFinder gives finder the environment's hub and the command's standard error. It returns
// the tokenizer that the flag names, if any, so that a wrong name is reported before all else.
func StartFinder(cmd *cobra.Command, finder *loadgen.TokenizerFinder) (*tokenizer.Tokenizer, error) {
	finder.Hub = Hub(cmd)
	finder.OnMissing = func(reasons []error) {
		fmt.Fprintln(cmd.ErrOrStderr(), "Found no tokenizer, so prompt lengths are approximate: give one with --tokenizer.")
		for _, reason := range reasons {
			fmt.Fprintln(cmd.ErrOrStderr(), " ", display.Printable(Message(reason.Error())))
		}
	}
	found, err := finder.Find(cmd.Context(), loadgen.Setup{}, false)
	return found.Local, err
}

// LoadTokenizer loads a tokenizer from a folder, a file or the hub, or fails.
func LoadTokenizer(cmd *cobra.Command, name string) (*tokenizer.Tokenizer, error) {
	tok, err := StartFinder(cmd, &loadgen.TokenizerFinder{Name: name})
	if err == nil && tok == nil {
		return nil, fmt.Errorf("--tokenizer: give a folder, a file or a hub name here, not %q", name)
	}
	return tok, err
}
