// Package loadgentest helps to test and benchmark with loadgen: it has a simulated
// OpenAI-compatible server, and reports a result as Go benchmark metrics.
package loadgentest

import (
	"net/http"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
)

// Options describe a simulated server. The zero value is a healthy one that speaks like vLLM
// and batches like an engine, at some 3,000 tokens a second for a lone request.
type Options struct {
	Model  string // the only model served; "" lists "sim" and accepts any name
	APIKey string // if set, requests need it as a bearer token

	// Dialect is "vllm" (the default), "sglang", "trtllm", "dynamo" or "llamacpp".
	Dialect string

	// If either is set, latency no longer rises with load or with the length of a prompt: a
	// token comes every ITL, and the first after TTFT. A TTFT below ITL is raised to it, and
	// a request that joins others may wait up to one ITL more.
	TTFT, ITL time.Duration

	Speed         float64 // divides every time; 0 means 1, and +Inf no waiting at all
	MaxBatch      int     // requests that run at once, while the rest queue; 0 means 256
	ContextLength int     // prompt plus output tokens, where a word is a token; 0 means 1,048,576

	// These, like MaxBatch, can give the server an illness for Result.Diagnosis to name.
	KVTokens     int           // what a batch may hold, beyond which requests queue or are preempted; 0 means no bound
	PrefillChunk int           // prompt tokens that a step takes in; 0 means 8,192, and negative whole prompts
	CacheTokens  int           // the size of the prefix cache; 0 means 4,194,304, and negative none
	Workers      int           // engines that take requests in turn; 0 means 1
	SlowWorker   float64       // the first worker takes this many times as long
	BusyWorker   float64       // the first worker gets this many times as many requests
	Delay        time.Duration // holds each request outside the engine, as a gateway does
	// From OutageAfter the first request, the server stands still for Outage. If there is a
	// Fault, that strikes instead, and only then.
	Outage, OutageAfter time.Duration

	// Fault names a way to fail, such as "503", "engine-error", "reset" or "stall".
	// docs/reference/simulator.md lists them all.
	Fault      string
	FaultEvery int // the fault strikes every Nth request; 0 means every one

	// OnRequest sees each request to generate before it is answered, and may keep its
	// arguments. Calls are concurrent.
	OnRequest func(header http.Header, body []byte)
}

// A Server is a simulated server on a loopback port. It runs no model: results from it are
// labelled simulated.
type Server struct {
	URL string // of the form http://127.0.0.1:port

	sim *sim.Server
}

// NewServer starts a server that is closed when the test ends. Bad options fail the test.
func NewServer(t testing.TB, opts Options) *Server {
	t.Helper()
	server, err := Start(opts)
	if err != nil {
		t.Fatalf("loadgentest: %v", err)
	}
	t.Cleanup(server.Close)
	return server
}

// Start is NewServer for a program that is not a test. The caller must close the server.
func Start(opts Options) (*Server, error) {
	server, err := sim.Start(opts.internal())
	if err != nil {
		return nil, err
	}
	return &Server{URL: server.URL, sim: server}, nil
}

// Close ends the server abruptly, as a crash would.
func (s *Server) Close() { s.sim.Close() }

func (o Options) internal() sim.Options {
	opts := sim.Options{
		Model: o.Model, APIKey: o.APIKey, Dialect: sim.Dialect(o.Dialect),
		Timing: sim.Timing{Overhead: max(0, o.TTFT-o.ITL), Step: o.ITL}, Speed: o.Speed,
		MaxBatch: o.MaxBatch, ContextLength: o.ContextLength,
		KVTokens: o.KVTokens, PrefillChunk: o.PrefillChunk, CacheTokens: o.CacheTokens, Delay: o.Delay,
		Workers: o.Workers, SlowWorker: o.SlowWorker, BusyWorker: o.BusyWorker, Outage: o.Outage, OutageAfter: o.OutageAfter,
		Fault: sim.Fault(o.Fault), FaultEvery: o.FaultEvery,
	}
	if o.OnRequest != nil {
		opts.OnRequest = func(r sim.Request) {
			if r.Generates {
				o.OnRequest(r.Header, r.Body)
			}
		}
	}
	return opts
}
