package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func newFitCommand() *cobra.Command {
	var source replay.Source
	cmd := &cobra.Command{
		Use:   "fit LOG",
		Short: "Print a traffic file that behaves like a production log",
		Long: `Print a traffic file with a log's lengths, turns, think times, burstiness and
load over time. Its first lines say how close it is. It holds none of the log's
text, names or dates, so it can be shared.

LOG is CSV or JSON Lines, as for loadgen replay, or a Mooncake trace.`,
		Example: `  loadgen fit spend_logs.csv > traffic.yaml
  loadgen fit gateway.jsonl --columns time=ts,input=tokens_in,output=tokens_out --time-unit ms
  loadgen run --traffic traffic.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one log (see loadgen fit --help)")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			source.Path = args[0]
			fitted, err := traffic.Fit(cmd.Context(), source)
			if err != nil {
				return err
			}
			for _, w := range fitted.Warnings {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: %s\n", w.Code, console.Message(w.Message))
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), fitted)
			return err
		},
	}
	console.AddSourceFlags(cmd.Flags(), &source)
	return cmd
}
