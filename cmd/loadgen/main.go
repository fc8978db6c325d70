// Command loadgen measures an OpenAI-compatible LLM server. Run "loadgen help" for its commands.
package main

import (
	"os"

	"github.com/goloadgen/go-loadgen/internal/cli"
)

func main() { os.Exit(cli.Main()) }
