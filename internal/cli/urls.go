package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A urlFlag is --url, which takes several URLs with commas between them.
type urlFlag struct {
	cfg   *loadgen.Config
	given int
}

func bindURLs(flags *pflag.FlagSet, cfg *loadgen.Config) {
	cfg.URL = cmp.Or(cfg.URL, "http://127.0.0.1:8000")
	flags.Var(&urlFlag{cfg: cfg}, "url", "the server's `URL`, with or without /v1, or several as A,B; the key comes from OPENAI_API_KEY")
}

// startsURL tells a comma between URLs from one in a path, a query or a password.
var startsURL = regexp.MustCompile(`(?i)^\s*(https?://|(\[.*\]|[a-z\d][\w.-]*):\d+\s*(/|$))`)

func (f *urlFlag) Set(text string) error {
	var urls []string
	for piece := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		if urls == nil || startsURL.MatchString(piece) {
			urls = append(urls, piece)
		} else {
			urls[len(urls)-1] += "," + piece
		}
	}
	f.cfg.URL, f.cfg.OtherURLs = urls[0], urls[1:]
	f.given++
	return nil
}

func (f *urlFlag) String() string { return f.cfg.URL }
func (f *urlFlag) Type() string   { return "string" }

// noteRepeatedURL speaks up because other clients take a repeated --url as a second server.
func noteRepeatedURL(cmd *cobra.Command) {
	if flag := cmd.Flags().Lookup("url"); flag != nil {
		if urls, ok := flag.Value.(*urlFlag); ok && urls.given > 1 {
			fmt.Fprintln(cmd.ErrOrStderr(), "note: --url was given more than once, and the last replaces the others: for several servers write --url A,B")
		}
	}
}
