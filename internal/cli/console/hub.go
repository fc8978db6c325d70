package console

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// Hub returns a client that says when it starts a download that may take a while.
func Hub(cmd *cobra.Command) hub.Client {
	client := hub.FromEnv()
	client.OnDownload = func(file string, size int64) {
		if size >= 1e6 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Downloading %s (%s MB)\n", display.Printable(file), display.Count(size/1e6))
		}
	}
	return client
}
