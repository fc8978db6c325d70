package loadgen

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// An API is a way to ask a server for work.
type API string

// The APIs that a run can use.
const (
	Completions API = "completions" // POST /v1/completions
	Chat        API = "chat"        // POST /v1/chat/completions
	Responses   API = "responses"   // POST /v1/responses
	Messages    API = "messages"    // POST /v1/messages, Anthropic's
	Embeddings  API = "embeddings"  // POST /v1/embeddings
	Rerank      API = "rerank"      // POST /v1/rerank
)

func (a API) validate() error {
	if protocol.Find(string(a)) == nil {
		return fmt.Errorf("unknown API %q: use one of %s", a, strings.Join(protocol.Names(), ", "))
	}
	return nil
}

// A Config describes one run. Only Workload is required.
//
// Concurrency, Requests, Warmup and Rate count sessions, and are totals over all shards.
// A session of [Synthetic] or [Dataset] is one request.
type Config struct {
	// URL is the server, with or without /v1. A whole endpoint path also selects the API.
	// Empty means http://127.0.0.1:8000.
	URL string
	// OtherURLs are more servers of the same model, up to 63. Sessions take URL and these in turn,
	// and each session keeps its own.
	OtherURLs []string
	// API is the route to use. Empty means the one in URL, or else Completions.
	API API
	// Model is the model to ask for. Empty means the only one that the server lists.
	Model string
	// AnyModel sends Model even if the server does not list it.
	AnyModel bool
	// AnyLength sends a workload that cannot fit the server's stated context, with the warning
	// "exceeds_context". Otherwise such a run is refused.
	AnyLength bool
	// ResetCache empties the server's prefix cache before warm-up. The run does not start if the
	// server cannot do that. Of several shards, the first does it.
	ResetCache bool
	// Workload says what to send.
	Workload Workload

	// Concurrency is the most sessions open at once. Zero means 1, or no limit when
	// arrivals follow a schedule.
	Concurrency int
	// Requests is the number of measured sessions. Zero means as many as Duration allows
	// or the workload holds; with neither, 10 × Concurrency.
	Requests int
	// Duration is the time after which nothing new starts. Zero means no limit.
	Duration time.Duration
	// Grace is how long open requests may go on after Duration before they are
	// cancelled. Zero lets them finish.
	Grace time.Duration
	// Warmup is the number of sessions sent first and not measured. Measuring starts when
	// all of them have been sent and one has ended, so the server is never left idle.
	Warmup int
	// DrainWarmup waits for every warm-up session to end before measuring starts.
	DrainWarmup bool
	// Rate is the arrivals per second, on a schedule that only Seed and the length of the
	// run decide. Zero is a closed loop: a session starts when another ends.
	Rate float64
	// Burstiness is the shape of the gamma distribution of gaps between arrivals. Zero
	// means 1, which is Poisson; less is burstier, and +Inf is even.
	Burstiness float64
	// Stages vary the load over time, in place of Rate. They follow each other with no drain, and
	// the run ends with the last, or sooner by Requests or Duration. Concurrency caps them all.
	Stages []Stage
	// Seed fixes lengths, text and arrivals.
	Seed int64
	// Salt varies only the start of each prompt, so that a rerun misses the server's
	// prefix cache. Empty means one derived from StartAt, or else a new one.
	Salt string
	// Shard is this process's part of a run that several share. Zero means all of it.
	Shard Shard
	// StartAt is when measuring starts, after connecting and warming up. Zero means at once.
	StartAt time.Time

	// NoStream asks for whole replies, which have no TTFT, ITL or TPOT.
	NoStream bool
	// KeepReplies sets every request's KeepReply.
	KeepReplies bool
	// AllowEOS lets the model stop early. Otherwise requests carry ignore_eos.
	AllowEOS bool
	// Temperature is sent even when it is zero, because servers' defaults differ.
	Temperature float64
	// MaxTokensField renames the field that limits the output, as to "max_completion_tokens".
	MaxTokensField string
	// ExtraBody is merged into every request body, last. Maps merge key by key, and a nil
	// value removes its key.
	ExtraBody map[string]any

	// APIKey is sent as a bearer token. It is never saved or shown.
	APIKey string
	// Header is sent with every request. Only the names are saved.
	Header http.Header
	// TLS configures https connections. Nil means the system's defaults.
	TLS *tls.Config
	// Proxy is an HTTP proxy to connect through. Nil means none.
	Proxy *url.URL
	// Dial opens connections in place of the built-in dialler. It costs a goroutine
	// wake-up for each token.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Timeout limits each request. Zero means an hour.
	Timeout time.Duration
	// IdleTimeout limits the wait for each token after the first. Zero means five minutes.
	IdleTimeout time.Duration

	// MetricsURLs are Prometheus pages to read during the run. Nil means the server's own.
	MetricsURLs []string
	// NoMetrics reads no Prometheus page.
	NoMetrics bool
	// KeepMetrics keeps every reading of every [ServerSeries], so memory grows with the run.
	KeepMetrics bool
	// SLO is a service level objective, as for [Result.Check], whose verdict is saved in Result.SLO. Missing
	// it does not make the run invalid.
	SLO string
	// Goodput is the latency within which a request counts as good, from when it was due.
	// Zero reports no goodput.
	Goodput Limits
	// Percentiles, from 0 to 100, are the ones in the result file. Nil means 90, 99 and 99.9.
	Percentiles []float64
	// MaxErrorRate is the share of requests, from 0 to 1, that may fail in a valid run.
	// If it is above 0, a run with a Duration goes on through an outage.
	MaxErrorRate float64
	// Strict makes the run invalid on any warning other than "simulated" and "few_samples",
	// which find no fault with the figures.
	Strict bool
	// GPUs is the size of the deployment, for per-GPU figures. Zero means unknown.
	GPUs int
	// GPUPrice is what one GPU costs for an hour, for the cost of tokens. It needs GPUs.
	GPUPrice float64
	// PowerURLs are the pages of DCGM or AMD exporters, one for each node, for [Result.Power].
	PowerURLs []string
	// PowerLog is the path of a CSV that nvidia-smi or amd-smi writes during the run, in place of PowerURLs.
	PowerLog string
	// Labels describe what was measured. They are saved with the result, less any credential.
	Labels map[string]string

	// OnStart is called once, just before measuring starts, and delays it until it returns.
	OnStart func()
	// OnProgress is called a few times a second, from one goroutine.
	OnProgress func(Progress)
	// OnRecord is called as each request ends or is dropped, warm-up included, in order and from one
	// goroutine. The load never waits for it, but Run does before it returns. If it falls 262,144
	// records behind, it misses the next ones, and the result has the warning "records_lost".
	OnRecord func(Record)
	// StopIf is called now and then, from one goroutine, with the figures, the classes and the SLO of
	// the measured requests that have ended. If it returns true, the open requests are cancelled and
	// the run ends, with the warning "ended_early".
	StopIf func(soFar *Result) bool
}

// Limits are the most that one request may take. A zero field sets no limit.
type Limits struct {
	TTFT time.Duration `json:"ttft_ns,omitzero"`
	TPOT time.Duration `json:"tpot_ns,omitzero"`
	E2EL time.Duration `json:"e2el_ns,omitzero"`
}

// withDefaults fills in the zero fields that depend on neither the server nor the plan.
func (c Config) withDefaults() Config {
	c.URL = cmp.Or(c.URL, "http://127.0.0.1:8000")
	c.Burstiness = cmp.Or(c.Burstiness, 1)
	c.Timeout = cmp.Or(c.Timeout, time.Hour)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 5*time.Minute)
	c = c.withStageDefaults()
	if c.Percentiles == nil {
		c.Percentiles = []float64{90, 99, 99.9}
	}
	c.Percentiles = slices.Compact(slices.Sorted(slices.Values(c.Percentiles)))
	switch {
	case c.Salt != "":
	case !c.StartAt.IsZero():
		c.Salt = strconv.FormatInt(c.StartAt.UnixNano(), 36)
	default:
		c.Salt = strings.ToLower(rand.Text()[:12])
	}
	return c
}

func (c Config) validate() error {
	const maxGPUPrice = 1e12 // so that no cost overflows
	for _, field := range []struct {
		name  string
		value float64
	}{
		{"Concurrency", float64(c.Concurrency)}, {"Requests", float64(c.Requests)}, {"Warmup", float64(c.Warmup)},
		{"Duration", float64(c.Duration)}, {"Grace", float64(c.Grace)}, {"Rate", c.Rate},
		{"Timeout", float64(c.Timeout)}, {"IdleTimeout", float64(c.IdleTimeout)},
		{"Temperature", c.Temperature}, {"MaxErrorRate", c.MaxErrorRate}, {"GPUs", float64(c.GPUs)},
		{"GPUPrice", c.GPUPrice}, {"Goodput", float64(min(c.Goodput.TTFT, c.Goodput.TPOT, c.Goodput.E2EL))},
	} {
		if !(field.value >= 0) || math.IsInf(field.value, 1) {
			return fmt.Errorf("the Config's %s must be finite and not negative", field.name)
		}
	}
	switch {
	case c.Workload == nil:
		return errors.New("the Config's Workload is nil: give one, such as Synthetic{ISL: 1024, OSL: 1024}")
	case !(c.Burstiness >= 0):
		return errors.New("burstiness must be above 0")
	case c.GPUPrice > 0 && c.GPUs == 0:
		return errors.New("Config.GPUPrice is for one GPU: give Config.GPUs too, the number that the server uses")
	case c.GPUPrice > maxGPUPrice:
		return fmt.Errorf("Config.GPUPrice may be %g at most", maxGPUPrice)
	case c.PowerLog != "" && len(c.PowerURLs) > 0:
		return errors.New("give Config.PowerURLs or Config.PowerLog: with both, a GPU could count twice")
	case c.MaxErrorRate > 1:
		return fmt.Errorf("an error rate of %g is above 1: give a share, such as 0.05 for 5%%", c.MaxErrorRate)
	case slices.ContainsFunc(c.Percentiles, func(p float64) bool { return !(p >= 0 && p <= 100) }):
		return errors.New("percentiles must be from 0 to 100")
	case c.NoStream && (c.Goodput.TTFT > 0 || c.Goodput.TPOT > 0):
		return errors.New("without streaming there is no TTFT or TPOT: set a goodput limit on E2EL only")
	case c.Shard.Count > 1 && c.Salt == "" && c.StartAt.IsZero():
		return errors.New("shards must share a salt: give them all the same Config.StartAt or the same Config.Salt")
	}
	if c.SLO != "" {
		if _, err := parseSLO(c.SLO); err != nil {
			return err
		}
	}
	if err := c.validateStages(); err != nil {
		return err
	}
	return c.Shard.validate()
}
