package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

var (
	// otherNames are what other clients, or other commands, call a flag.
	otherNames = map[string]string{
		"base-url": "url", "host": "url", "port": "url", "endpoint": "url", "target": "url", "backend": "api", "endpoint-type": "api",
		"num-prompts": "requests", "request-count": "requests", "request-rate": "rate", "qps": "rate", "rps": "rate",
		"input-len": "isl", "random-input-len": "isl", "output-len": "osl", "random-output-len": "osl", "max-tokens": "osl",
		"users": "concurrency", "out": "out-dir", "result-filename": "out",
	}

	// listFlags are the flags of sweep that take several values of a point's flag.
	listFlags   = map[string]string{"concurrency": "concurrency", "rate": "rate", "isl": "shapes", "osl": "shapes"}
	listOrRange = regexp.MustCompile(`^[\d.]+k?(,|\.\.) ?\d`)
)

func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Name == "extra-body" {
		err = fmt.Errorf("--extra-body: %w", invalid.Unwrap()) // pflag would quote it, and broken JSON does not show which part is a key
	}
	key := secret.Set{strings.TrimSpace(os.Getenv("OPENAI_API_KEY"))}
	return fmt.Errorf("%s%s (see %s --help)", key.HideWhole(err.Error()), hint(cmd, err), cmd.CommandPath())
}

// hint says what may have been meant by an unknown flag, or by a list where one value is taken.
func hint(cmd *cobra.Command, err error) string {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		several := listFlags[invalid.GetFlag().Name]
		if several != "" && listOrRange.MatchString(invalid.GetValue()) && (cmd.Name() == "run" || cmd.Name() == "sweep" && several == "shapes") {
			return "; for several points, use loadgen sweep --" + several
		}
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return ""
	}
	typed := strings.ReplaceAll(unknown.GetSpecifiedName(), "_", "-")
	if typed == "api-key" {
		return "; put the key in OPENAI_API_KEY"
	}
	var names, owners []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	for _, other := range cmd.Root().Commands() {
		if other.Flags().Lookup(typed) != nil {
			owners = append(owners, other.Name())
		}
	}
	meant := display.Nearest(cmp.Or(otherNames[typed], typed), names)
	if len(owners) > 0 && meant != typed && !slices.Contains(names, otherNames[typed]) {
		return "; it is a flag of " + strings.Join(owners, ", ")
	}
	return display.OnlyIf(meant != "", "; the nearest is --"+meant)
}

// onlyFlags is for a command that takes no arguments. Cobra would call one an unknown command.
func onlyFlags(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Changed("header"): // the stray word may be a key
		return fmt.Errorf("%s takes only flags, and a word belongs to none: quote each header whole, as in --header 'Name: value'", cmd.CommandPath())
	case strings.Contains(args[0], "://") && cmd.Flags().Lookup("url") != nil: // it may hold a password
		return fmt.Errorf("%s takes only flags: put --url before the server's URL", cmd.CommandPath())
	}
	return fmt.Errorf("%s takes only flags, and %q belongs to none: put its flag before it, or for a switch write --name=false", cmd.CommandPath(), args[0])
}
