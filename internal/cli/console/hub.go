package console

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// Hub returns a client that says when it starts a download that may take a while, or waits to try again.
func Hub(cmd *cobra.Command) hub.Client {
	client := hub.FromEnv()
	client.OnDownload = func(file string, size int64) {
		if size >= 1e6 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Downloading %s (%s MB)\n", display.Printable(file), display.Count(size/1e6))
		}
	}
	client.OnRetry = func(cause error, wait time.Duration) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s; trying again in %v\n", Message(cause.Error()), wait)
	}
	return client
}
