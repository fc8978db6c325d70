package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// usualPort is the one in the default of --url.
const usualPort = "8000"

// simFlags describe a simulated server.
type simFlags struct {
	sim.Options
	host, port string
	certFile   string
	tokenizer  string
}

func newSimCommand() *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Serve a simulated LLM server",
		Long: `Serve a simulated OpenAI-compatible server, until interrupted. The first line of
output is its URL.

It batches like an inference engine, so latency rises with concurrency and with
the length of prompts. It runs no model: its metrics say nothing of any hardware.`,
		Example: `  loadgen sim
  loadgen sim --port 0 --dialect sglang --speed 0.1 --max-batch 64
  loadgen sim --fault engine-error --fault-every 10
  loadgen sweep --concurrency 4..64 --out-dir results/sim --serve 'loadgen sim'`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	f.addServerFlags(cmd.Flags())
	f.addEngineFlags(cmd.Flags())
	f.addIllnessFlags(cmd.Flags())
	f.addReplyFlags(cmd.Flags())
	return cmd
}

func (f *simFlags) addServerFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.host, "host", "127.0.0.1", "the `ADDRESS` to listen on")
	flags.StringVar(&f.port, "port", "", "the `PORT` to listen on; 0 takes a free one (default $PORT, or 8000 if that is free)")
	flags.StringVar(&f.Model, "model", "", "serve only this `NAME` (default $MODEL, or list \"sim\" and accept any)")
	flags.StringVar((*string)(&f.Dialect), "dialect", string(sim.VLLM), "the `SERVER` to imitate: "+sim.List(sim.Dialects()))
	flags.StringVar(&f.tokenizer, "tokenizer", "", "count tokens with the tokenizer of this `NAME`: a folder, a file or a model on the hub (default a word is a token)")
	flags.StringVar(&f.APIKey, "api-key", "", "require this `KEY`")
	flags.StringVar(&f.Prefix, "path-prefix", "", "put this `PATH` before every route")
	flags.StringVar(&f.certFile, "tls", "", "serve HTTPS, and write the new certificate to `FILE` for --ca-cert")
}

func (f *simFlags) addEngineFlags(flags *pflag.FlagSet) {
	f.Timing, f.MaxBatch, f.CacheTokens = sim.DefaultTiming(), sim.DefaultMaxBatch, sim.DefaultCacheTokens
	option.Bind(flags, &f.Speed, "speed", option.PositiveOrInf, "divide every time by this; inf never waits (default 1)")
	option.Bind(flags, &f.MaxBatch, "max-batch", option.Count, "requests that run at once, while the rest queue")
	option.Bind(flags, &f.ContextLength, "context-length", option.Count, "the most tokens in a prompt and its reply (default $MAX_MODEL_LEN, or 1024k)")
	option.Bind(flags, &f.CacheTokens, "cache-tokens", option.CountOrZero, "the size of the prefix cache; 0 is none")
	option.Bind(flags, &f.AcceptLength, "accept-length", option.Positive, "decode speculatively, with this many tokens in a mean step")
	option.Bind(flags, &f.Timing.Overhead, "overhead", aCost, "the time before a request can join the batch")
	option.Bind(flags, &f.Timing.Step, "step", aCost, "the least time that a step takes")
	option.Bind(flags, &f.Timing.PerSequence, "per-sequence", aCost, "what each decoding request adds to a step")
	option.Bind(flags, &f.Timing.PerContextToken, "per-context-token", aCost, "what each token that those requests hold adds")
	option.Bind(flags, &f.Timing.PerPromptToken, "per-prompt-token", aCost, "what each new prompt token adds")
}

func (f *simFlags) addIllnessFlags(flags *pflag.FlagSet) {
	f.PrefillChunk = sim.DefaultPrefillChunk
	option.Bind(flags, &f.KVTokens, "kv-tokens", option.Count, "the size of the KV cache, beyond which requests queue or are preempted (default no bound)")
	option.Bind(flags, &f.PrefillChunk, "prefill-chunk", option.CountOrZero, "prompt tokens that a step takes in; 0 is whole prompts")
	option.Bind(flags, &f.Workers, "workers", option.Count, "engines that take requests in turn (default 1)")
	option.Bind(flags, &f.SlowWorker, "slow-worker", option.Positive, "the first worker takes this many times as long")
	option.Bind(flags, &f.BusyWorker, "busy-worker", option.Positive, "the first worker gets this many times as many requests")
	option.Bind(flags, &f.Delay, "delay", aCost, "hold each request outside the engine, as a gateway does")
	option.Bind(flags, &f.Outage, "outage", aCost, "stand still for this long, once; with --fault, fail for this long instead")
	option.Bind(flags, &f.OutageAfter, "outage-after", aCost, "the time from the first request to the outage")
}

func (f *simFlags) addReplyFlags(flags *pflag.FlagSet) {
	option.Bind(flags, &f.TokensPerEvent, "tokens-per-event", option.Count, "after the first token, send this many at a time (default 1)")
	option.Bind(flags, &f.ReasoningTokens, "reasoning-tokens", option.CountOrZero, "start each chat reply with this much reasoning")
	flags.BoolVar(&f.ToolCalls, "tool-calls", false, "answer each chat request with a tool call")
	flags.StringVar((*string)(&f.Fault), "fault", "", "fail in the way of this `NAME`, such as 503, engine-error, reset or stall")
	option.Bind(flags, &f.FaultEvery, "fault-every", option.Count, "fail only every Nth request (default 1)")
	option.BindFunc(flags, "quirk", "NAME", "behave oddly but legally, such as crlf, comments or no-usage; repeatable", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			f.Quirks = append(f.Quirks, sim.Quirk(strings.TrimSpace(name)))
		}
		return nil
	})
}

// aCost is a time that may be 0. It needs its unit, since these are far from a second.
var aCost = option.Kind[time.Duration]{Name: "TIME", Parse: func(text string) (time.Duration, error) {
	cost, err := time.ParseDuration(text)
	if err != nil || cost < 0 || cost > time.Hour {
		return 0, errors.New("give 0 or a time up to an hour, with its unit, such as 5ms or 20us")
	}
	return cost, nil
}}

func (f *simFlags) serve(cmd *cobra.Command) error {
	if err := f.resolve(); err != nil {
		return err
	}
	if err := console.CheckOutputs(cmd, outputFile("--tls", f.certFile)...); err != nil {
		return err
	}
	if f.tokenizer != "" {
		tok, err := console.LoadTokenizer(cmd, f.tokenizer)
		if err != nil {
			return err
		}
		f.Tokenizer = sim.Counting(tok, tokenizer.ChatOptions{})
	}
	server, err := f.listen(cmd)
	if err != nil {
		return err
	}
	defer server.Close()
	if f.TLS {
		if err := files.Write(f.certFile, server.CertPEM); err != nil {
			return err
		}
	}
	fmt.Fprintln(cmd.OutOrStdout(), server.URL)
	select {
	case <-cmd.Context().Done():
		return nil
	case <-server.Done():
		return console.Failuref("the simulator died, as --fault asked")
	}
}

// resolve fills in the options that depend on other flags, or on the variables that sweep sets.
func (f *simFlags) resolve() (err error) {
	f.TLS, f.Unpaced = f.certFile != "", f.Timing == sim.Timing{}
	f.CacheTokens, f.PrefillChunk = cmp.Or(f.CacheTokens, -1), cmp.Or(f.PrefillChunk, -1)
	f.Model, f.port = cmp.Or(f.Model, os.Getenv("MODEL")), cmp.Or(f.port, os.Getenv("PORT"))
	if _, err := strconv.ParseUint(f.port, 10, 16); err != nil && f.port != "" {
		return fmt.Errorf("the port is %q: give --port or PORT a number from 0 to 65535", f.port)
	}
	if length := os.Getenv("MAX_MODEL_LEN"); length != "" && f.ContextLength == 0 {
		if f.ContextLength, err = option.CountOrZero.Parse(length); err != nil {
			return fmt.Errorf("MAX_MODEL_LEN is %q: %w", length, err)
		}
	}
	return nil
}

func (f *simFlags) listen(cmd *cobra.Command) (*sim.Server, error) {
	start := func(port string) (*sim.Server, error) {
		f.Addr = net.JoinHostPort(strings.Trim(f.host, "[]"), port)
		return sim.Start(f.Options)
	}
	server, err := start(cmp.Or(f.port, usualPort))
	if _, cannotListen := errors.AsType[*net.OpError](err); !cannotListen {
		return server, err
	}
	if f.port == "" {
		if server, err = start("0"); err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Port %s is taken, so give other commands --url %s\n", usualPort, server.URL)
			return server, nil
		}
	}
	return nil, fmt.Errorf("%w: give another --host or --port", err)
}

func addSimFlag(flags *pflag.FlagSet) {
	flags.Bool("sim", false, "measure the built-in simulator, in place of a server")
}

// simulateIfAsked starts a simulator in this process if --sim is given, and points cfg at it.
// It counts tokens as the workload does.
func simulateIfAsked(cmd *cobra.Command, cfg *loadgen.Config, finder *loadgen.TokenizerFinder, chat tokenizer.ChatOptions) (stop func(), err error) {
	if asked, _ := cmd.Flags().GetBool("sim"); !asked {
		return func() {}, nil
	}
	for _, name := range []string{"url", "serve"} {
		if cmd.Flags().Changed(name) {
			return nil, fmt.Errorf("--sim measures the built-in simulator, and --%s a server: give one of the two", name)
		}
	}
	tok, err := console.StartFinder(cmd, finder)
	if err != nil {
		return nil, err
	}
	opts := sim.Options{Model: cfg.Model}
	if tok != nil {
		opts.Tokenizer = sim.Counting(tok, chat)
	} else if finder.Name == "auto" {
		finder.Name = "server" // whatever the model is called, the simulator counts words
	}
	server, err := sim.Start(opts)
	if err != nil {
		return nil, err
	}
	cfg.URL = server.URL
	cfg.AnyModel = cfg.AnyModel || cmd.Flags().Changed("traffic") // the simulator stands in for each class's
	return server.Close, nil
}
