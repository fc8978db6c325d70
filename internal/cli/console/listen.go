package console

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/live"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
)

// pageKey finds the page of --listen in a command's context.
type pageKey struct{}

// WithListen gives a command --listen. Its page lasts as long as the command, and shows whatever that measures.
func WithListen(cmd *cobra.Command) *cobra.Command {
	var address string
	option.Bind(cmd.Flags(), &address, "listen", option.Kind[string]{Name: "ADDR", Parse: live.ParseAddress},
		"serve live metrics to Prometheus at this port of 127.0.0.1, or at HOST:PORT")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if address == "" {
			return run(cmd, args)
		}
		page, err := live.Listen(address)
		if err != nil {
			return fmt.Errorf("--listen: %w (choose another, or port 0 for any that is free)", err)
		}
		defer page.Close()
		fmt.Fprintln(cmd.ErrOrStderr(), "Live figures:", page.URL)
		cmd.SetContext(context.WithValue(cmd.Context(), pageKey{}, page))
		return run(cmd, args)
	}
	return cmd
}
