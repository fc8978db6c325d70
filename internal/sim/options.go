// Package sim is a simulated OpenAI-compatible server on a real socket.
//
// It batches like an inference engine (see [Timing]), speaks the dialects of five real
// servers (see [Dialect]), and misbehaves on request (see [Fault] and [Quirk]). It runs no
// model, and its figures say nothing of any hardware.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Owner is the "owned_by" of the model in /v1/models, by which a client can tell that it is simulated.
const Owner = "loadgen-sim"

// The defaults of [Options].
const (
	DefaultModel         = "sim"
	DefaultMaxBatch      = 256
	DefaultContextLength = 1 << 20
	DefaultCacheTokens   = 4 << 20
	DefaultPrefillChunk  = 8192
)

const maxWorkers = 256

// Options describe a server. The zero value is a healthy vLLM on a free loopback port.
type Options struct {
	Addr    string  // host:port; "" means a free port on 127.0.0.1
	TLS     bool    // serve HTTPS, with a new certificate: see [Server.CertPEM]
	Prefix  string  // a path before every route, such as "/team-a"
	APIKey  string  // if set, generating, and most other routes, need it as a bearer token
	Model   string  // the only model served; "" lists DefaultModel and accepts any name
	Dialect Dialect // "" means VLLM

	Timing        Timing  // the zero value means DefaultTiming
	Speed         float64 // divides every time in Timing; 0 means 1
	Unpaced       bool    // ignore Timing, and reply as fast as the machine can
	MaxBatch      int     // requests that run at once, while the rest queue; 0 means DefaultMaxBatch
	ContextLength int     // prompt plus output tokens; 0 means DefaultContextLength
	CacheTokens   int     // size of the prefix cache; 0 means DefaultCacheTokens, and negative none
	AcceptLength  float64 // mean tokens per step with speculative decoding; 0 means none
	KVTokens      int     // what a batch may hold, beyond which requests queue or are preempted; 0 means no bound
	PrefillChunk  int     // prompt tokens that a step takes in; 0 means DefaultPrefillChunk, and negative all

	Workers    int           // engines that take requests in turn, each with its own batch and caches; 0 means 1
	SlowWorker float64       // the first takes this many times as long; 0 means 1
	BusyWorker float64       // the first gets this many times as many requests; 0 means 1
	Delay      time.Duration // before a request reaches an engine, which no metric shows

	// From OutageAfter the first request, the engines stand still for Outage. If there is a
	// Fault, that strikes in their place, and only then.
	Outage, OutageAfter time.Duration

	TokensPerEvent  int  // the stream interval: after the first token, wait for this many; 0 means 1
	ReasoningTokens int  // a chat reply starts with this many tokens of reasoning
	ToolCalls       bool // a chat reply's answer is a tool call

	Tokenizer Tokenizer // the zero value counts words

	Quirks     []Quirk
	Fault      Fault
	FaultEvery int // the fault strikes every Nth request to generate; 0 means every one

	// OnRequest sees each request, on any route, before it is answered. Calls are concurrent.
	OnRequest func(Request)
}

// A Request is what [Options.OnRequest] sees. It may be kept.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         []byte
	Time         time.Time // when its headers arrived
	Generates    bool      // it asks for a completion or a chat reply
}

// withDefaults checks the options and fills in their zero values.
func (o Options) withDefaults() (Options, error) {
	o.Addr = cmp.Or(o.Addr, "127.0.0.1:0")
	o.Prefix = strings.TrimSuffix("/"+strings.Trim(o.Prefix, "/"), "/")
	o.Dialect = cmp.Or(o.Dialect, VLLM)
	o.Timing = cmp.Or(o.Timing, DefaultTiming())
	o.Speed = cmp.Or(o.Speed, 1)
	if o.Unpaced {
		o.Speed = math.Inf(1)
	}
	o.MaxBatch = cmp.Or(o.MaxBatch, DefaultMaxBatch)
	o.ContextLength = cmp.Or(o.ContextLength, DefaultContextLength)
	o.CacheTokens = cmp.Or(o.CacheTokens, DefaultCacheTokens)
	o.KVTokens = cmp.Or(o.KVTokens, math.MaxInt)
	o.PrefillChunk = cmp.Or(o.PrefillChunk, DefaultPrefillChunk)
	if o.PrefillChunk < 0 {
		o.PrefillChunk = math.MaxInt
	}
	o.Workers, o.SlowWorker, o.BusyWorker = cmp.Or(o.Workers, 1), cmp.Or(o.SlowWorker, 1), cmp.Or(o.BusyWorker, 1)
	o.TokensPerEvent = cmp.Or(o.TokensPerEvent, 1)
	o.FaultEvery = cmp.Or(o.FaultEvery, 1)
	return o, cmp.Or(o.checkNumbers(), o.checkNames())
}

func (o *Options) checkNumbers() error {
	t := o.Timing
	switch {
	case min(t.Overhead, t.Step, t.PerSequence, t.PerPromptToken, t.PerContextToken, o.Delay, o.Outage, o.OutageAfter) < 0:
		return errors.New("no time in the timing model can be negative")
	case !(o.Speed >= 1e-6):
		return fmt.Errorf("the speed is %v: it must be 0.000001 or more", o.Speed)
	case o.MaxBatch < 1:
		return fmt.Errorf("the maximum batch is %d: it must be 1 or more", o.MaxBatch)
	case o.ContextLength < 2:
		return fmt.Errorf("the context length is %d: it must be 2 or more", o.ContextLength)
	case o.AcceptLength != 0 && !(o.AcceptLength >= 1 && o.AcceptLength <= 64):
		return fmt.Errorf("the acceptance length is %v: it must be from 1 to 64", o.AcceptLength)
	case o.KVTokens < 1:
		return fmt.Errorf("the KV cache holds %d tokens: it must be 1 or more", o.KVTokens)
	case o.Workers < 1 || o.Workers > maxWorkers:
		return fmt.Errorf("the number of workers is %d: it must be from 1 to %d", o.Workers, maxWorkers)
	case !(min(o.SlowWorker, o.BusyWorker) >= 1 && max(o.SlowWorker, o.BusyWorker) <= 1000):
		return errors.New("a slow or busy worker's factor must be from 1 to 1000")
	case o.Workers == 1 && max(o.SlowWorker, o.BusyWorker) > 1:
		return errors.New("a slow or busy worker needs 2 or more workers")
	case o.OutageAfter > 0 && o.Outage == 0:
		return errors.New("the outage has a start but no length")
	case o.TokensPerEvent < 1:
		return fmt.Errorf("tokens per event is %d: it must be 1 or more", o.TokensPerEvent)
	case o.ReasoningTokens < 0:
		return fmt.Errorf("the number of reasoning tokens is %d: it cannot be negative", o.ReasoningTokens)
	case o.FaultEvery < 1:
		return fmt.Errorf("a fault every %d requests: the number must be 1 or more", o.FaultEvery)
	}
	return nil
}

func (o *Options) checkNames() error {
	err := oneOf("dialect", o.Dialect, Dialects())
	if o.Fault != "" {
		err = cmp.Or(err, oneOf("fault", o.Fault, Faults()))
	}
	for _, quirk := range o.Quirks {
		err = cmp.Or(err, oneOf("quirk", quirk, Quirks()))
	}
	return err
}

func oneOf[Name ~string](what string, name Name, known []Name) error {
	if slices.Contains(known, name) {
		return nil
	}
	return fmt.Errorf("unknown %s %q: use one of %s", what, name, List(known))
}

// List joins the names of dialects, faults or quirks for a message.
func List[Name ~string](names []Name) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}

func (o *Options) has(quirk Quirk) bool { return slices.Contains(o.Quirks, quirk) }
