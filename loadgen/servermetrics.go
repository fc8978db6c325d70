package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/scrape"
)

// ServerMetrics are what the server's Prometheus pages showed while the run was measured.
// They count other clients' requests too. A nil figure is one that no page gave.
type ServerMetrics struct {
	URLs  []string `json:"urls,omitempty"`  // the pages that answered
	Notes []string `json:"notes,omitempty"` // what went wrong with any page

	Running *Gauge `json:"running,omitzero"`  // requests in the batch
	Queued  *Gauge `json:"queued,omitzero"`   // requests waiting for it
	KVUsage *Gauge `json:"kv_usage,omitzero"` // from 0 to 1, of the fullest engine

	Preemptions   *float64 `json:"preemptions,omitzero"`
	PrefixHitRate *float64 `json:"prefix_hit_rate,omitzero"` // from 0 to 1
	AcceptLength  *float64 `json:"accept_length,omitzero"`   // tokens per speculative step

	// BlockSize is the tokens in a block of the prefix cache. The ideal hit rate counts only whole ones.
	BlockSize int `json:"block_size,omitzero"`

	Samples []ServerSample `json:"samples,omitempty"` // evenly thinned to a bounded number
	// Series is every metric on every page. It is too large for the result file, and is not saved.
	Series []ServerSeries `json:"-"`
}

// A ServerSeries is one metric, with one set of labels, on one page.
// A histogram is two counters: its _sum and its _count.
type ServerSeries struct {
	Name    string // as on the page, with any _total
	Labels  map[string]string
	URL     string
	Counter bool
	Total   float64 // a counter's growth
	Avg     float64 // a gauge's mean
	Max     float64

	// With Config.KeepMetrics: a gauge's value, or a counter's growth so far, at each of these times.
	Values []float64
	Times  []time.Time
}

// A Gauge sums up the samples of one value.
type Gauge struct {
	Mean    float64 `json:"mean"`
	Max     float64 `json:"max"`
	Samples int     `json:"samples"`
}

// A ServerSample is the server's gauges at one moment.
type ServerSample struct {
	UnixMilli int64    `json:"unix_ms"`
	Running   *float64 `json:"running,omitzero"`
	Queued    *float64 `json:"queued,omitzero"`
	KVUsage   *float64 `json:"kv_usage,omitzero"`
}

func (j *job) startScraping(ctx context.Context) *scrape.Scraper {
	pages := j.MetricsURLs
	if j.NoMetrics {
		pages = nil
	} else if pages == nil {
		for _, server := range j.servers {
			for _, path := range scrape.Paths() {
				if page := server.address(path); !slices.Contains(pages, page) {
					pages = append(pages, page)
				}
			}
		}
	}
	if j.KeepMetrics {
		return scrape.StartKeeping(ctx, pages, j.fetchPage, time.Second)
	}
	return scrape.Start(ctx, pages, j.fetchPage, time.Second)
}

// fetchPage reads a page through the server that it belongs to, or else the first.
func (j *job) fetchPage(ctx context.Context, page string) ([]byte, error) {
	owner := slices.IndexFunc(j.servers, func(s *Server) bool { return strings.HasPrefix(page, s.options.URL.String()+"/") })
	return j.servers[max(owner, 0)].fetchPage(ctx, page)
}

// fetchPage sends the server's credentials to no other address.
func (s *Server) fetchPage(ctx context.Context, page string) ([]byte, error) {
	address, err := parseURL(page, false)
	if err != nil {
		return nil, err
	}
	header := s.header
	if address.Scheme != s.options.URL.Scheme || address.Host != s.options.URL.Host || address.User != nil {
		header = commonHeader(Config{}, address.User)
	}
	address.User = nil
	const maxRedirects = 3
	for range maxRedirects + 1 {
		reply, err := s.send(ctx, http.MethodGet, address.String(), header, nil, scrape.MaxPage)
		if err != nil || reply.status == http.StatusOK {
			return reply.body, err
		}
		next, err := address.Parse(reply.location)
		if reply.status/100 != 3 || reply.location == "" || err != nil {
			return nil, fmt.Errorf("HTTP %d", reply.status)
		}
		if !strings.EqualFold(next.Host, address.Host) && !strings.EqualFold(next.Host, cmp.Or(header.Get("Host"), address.Host)) {
			return nil, fmt.Errorf("HTTP %d to another host, %s: name that page with Config.MetricsURLs", reply.status, next.Host)
		}
		// The scheme stays, since a server behind a TLS proxy takes its own for http.
		address.Path, address.RawPath, address.RawQuery = next.Path, next.RawPath, next.RawQuery
	}
	return nil, errors.New("too many redirects")
}

// wholeBlocks returns how much of a prompt's repeated start a cache of blocks can give. The last
// token is always computed.
func wholeBlocks(repeated, input, blockSize int) int {
	if blockSize <= 1 {
		return repeated
	}
	return max(min(repeated, input-1), 0) / blockSize * blockSize
}

func (j *job) serverMetrics(summary scrape.Summary) ServerMetrics {
	m := ServerMetrics{
		URLs:    summary.URLs,
		Running: (*Gauge)(summary.Running), Queued: (*Gauge)(summary.Queued), KVUsage: (*Gauge)(summary.KVUsage),
		Preemptions: summary.Preemptions, PrefixHitRate: summary.PrefixHitRate, AcceptLength: summary.AcceptLength,
	}
	for _, note := range summary.Notes {
		m.Notes = append(m.Notes, j.server.secrets.Hide(note))
	}
	for _, sample := range summary.Samples {
		m.Samples = append(m.Samples, ServerSample(sample))
	}
	for _, series := range summary.Series {
		m.Series = append(m.Series, ServerSeries(series))
	}
	return m
}
