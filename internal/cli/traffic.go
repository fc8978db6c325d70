package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// trafficFlags describe one class. With a traffic file, each of its classes starts from that.
type trafficFlags struct {
	class traffic.Class
	path  string
}

func (t *trafficFlags) addFlags(flags *pflag.FlagSet) {
	option.BindFunc(flags, "turns", "N", "requests in each session, or a distribution; --isl is then each turn's new text (default 1)",
		func(text string) (err error) {
			t.class.Turns, err = traffic.Parse[int](text)
			return err
		})
	option.BindFunc(flags, "think", "TIME", "the pause before each later turn, or a distribution", func(text string) (err error) {
		t.class.Think, err = traffic.Parse[time.Duration](text)
		return err
	})
	option.Bind(flags, &t.class.SystemLen, "system-len", option.CountOrZero, "tokens of a shared system prompt, besides --isl")
	flags.StringVar(&t.path, "traffic", "", "send the classes and stages in `FILE`; flags supply what it leaves out")
}

// bindLength adds a flag that takes a count or a distribution.
func bindLength(flags *pflag.FlagSet, name string, fixed *int, varied *traffic.Distribution[int], usage string) {
	option.BindFunc(flags, name, "N", usage, func(text string) (err error) {
		*fixed, *varied = 0, traffic.Distribution[int]{}
		if strings.Contains(text, "(") {
			*varied, err = traffic.Parse[int](text)
		} else {
			*fixed, err = option.Count.Parse(strings.TrimSpace(text))
		}
		return err
	})
}

func (t *trafficFlags) apply(cmd *cobra.Command, cfg *loadgen.Config) error {
	if !cmd.Flags().Changed("traffic") {
		return traffic.File{Classes: traffic.Mix{t.class}}.Apply(cfg)
	}
	if t.path == "" {
		return errors.New("--traffic is empty: give a file")
	}
	file, err := traffic.Load(t.path, t.class)
	if err != nil {
		return fmt.Errorf("--traffic: %w", err)
	}
	cmd.Flags().Lookup("traffic").Annotations = map[string][]string{console.NamedFiles: file.Inputs()}
	return file.Apply(cfg)
}

// applyWithoutStages is for the commands that do not follow a traffic file's load.
func (w *workloadFlags) applyWithoutStages(cmd *cobra.Command, cfg *loadgen.Config) error {
	err := w.apply(cmd, cfg)
	if cfg.Stages != nil {
		cfg.Stages = nil
		fmt.Fprintf(cmd.ErrOrStderr(), "The traffic file's stages are for run: %s takes only its classes.\n", cmd.Name())
	}
	return err
}
