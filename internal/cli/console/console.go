// Package console is what every command does alike: it runs a point with progress on standard error,
// keeps outputs off inputs, and tells a bad outcome from bad usage.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpproxy"

	"github.com/goloadgen/go-loadgen/internal/cli/live"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Failure is the error of a command that ran, but whose outcome is bad. So is
// loadgen.ErrInvalid. Any other error is bad usage, or a failure to start.
type Failure struct{ Err error }

func (f Failure) Error() string { return f.Err.Error() }

func (f Failure) Unwrap() error { return f.Err }

// Failuref returns a failure with a formatted message.
func Failuref(format string, args ...any) error { return Failure{fmt.Errorf(format, args...)} }

// Measure is loadgen.Run with the environment's key and proxy, and progress on standard error.
func Measure(cmd *cobra.Command, cfg loadgen.Config) (*loadgen.Result, error) {
	return MeasureIn(cmd.Context(), cmd, cfg)
}

// MeasureIn is measure for a run that may have to end before the command does.
func MeasureIn(ctx context.Context, cmd *cobra.Command, cfg loadgen.Config) (*loadgen.Result, error) {
	if err := ReadEnvironment(&cfg); err != nil {
		return nil, err
	}
	defer limitHeap(cfg)()
	stderr := cmd.ErrOrStderr()
	view := live.NewView(stderr)
	defer view.Close()
	cmd.SetErr(view)
	defer cmd.SetErr(stderr)
	cfg.OnProgress = view.Show
	if page, ok := cmd.Context().Value(pageKey{}).(*live.Page); ok {
		return page.Run(ctx, cfg)
	}
	return loadgen.Run(ctx, cfg)
}

// ReadEnvironment gives cfg its key and its proxy. Only https goes through a proxy: a
// machine's HTTP_PROXY is rarely meant for a benchmark, and would be measured with it.
func ReadEnvironment(cfg *loadgen.Config) error {
	if cfg.APIKey == "" {
		cfg.APIKey = os.Getenv("OPENAI_API_KEY")
	}
	address, err := url.Parse(cfg.URL)
	if err != nil || address.Scheme != "https" {
		return nil //nolint:nilerr // the library says what is wrong with a URL
	}
	if cfg.Proxy, err = httpproxy.FromEnvironment().ProxyFunc()(address); err != nil {
		return errors.New("HTTPS_PROXY is not a URL: correct it, or unset it")
	}
	return nil
}

// PrintWarnings lists a result's warnings.
func PrintWarnings(out io.Writer, res *loadgen.Result) {
	for _, warning := range res.Warnings {
		fmt.Fprintln(out, Message("warning: "+warning.Code+": "+display.Printable(warning.Message)))
	}
}
