package sweep

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	probeTimeout = 5 * time.Second
	maxModelList = 1 << 20
)

// A probe asks a server about itself, and never to generate.
type probe struct {
	cfg  loadgen.Config
	base url.URL // ends in /v1
}

func newProbe(ctx context.Context, p Point) (*probe, error) {
	settings, err := describe(ctx, p)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(settings.URL)
	if err != nil {
		return nil, err
	}
	base.Path, base.RawQuery = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/completions"), "/chat"), ""
	return &probe{p.Config, *base}, nil
}

// get returns the status 0 if there was no answer.
func (p *probe) get(ctx context.Context, path string) (status int, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	target := p.base
	target.Path = path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return 0, nil
	}
	if p.cfg.Header != nil {
		request.Header = p.cfg.Header.Clone()
	}
	if key := strings.TrimSpace(p.cfg.APIKey); key != "" && request.Header.Get("Authorization") == "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	transport := http.Transport{TLSClientConfig: p.cfg.TLS.Clone(), Proxy: http.ProxyURL(p.cfg.Proxy), DialContext: p.cfg.Dial, DisableKeepAlives: true}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil
	}
	defer reply.Body.Close()
	body, _ = io.ReadAll(io.LimitReader(reply.Body, maxModelList)) // a cut list names no model
	return reply.StatusCode, body
}

func (p *probe) healthPath() string { return strings.TrimSuffix(p.base.Path, "/v1") + "/health" }

// ready reports whether the server can take requests. A router may be healthy before it has
// a model, and some servers have no /health, so it looks at the list of models too.
func (p *probe) ready(ctx context.Context) (identity, bool) {
	starting := func(status int) bool { return status == 0 || status >= http.StatusInternalServerError }
	health, _ := p.get(ctx, p.healthPath())
	if starting(health) {
		return identity{}, false
	}
	status, body := p.get(ctx, p.base.Path+"/models")
	models := gjson.GetBytes(body, "data")
	switch {
	case status == http.StatusOK && models.IsArray():
		return identityOf(models.Array()), len(models.Array()) > 0
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return identity{}, true // the run will say what to do about the key
	}
	return identity{}, health == http.StatusOK && status != 0 && status != http.StatusServiceUnavailable
}

// down reports whether the server, or a gateway on its behalf, says that it cannot serve.
// Unlike ready, it lets a server lack both routes.
func (p *probe) down(ctx context.Context) bool {
	for _, path := range []string{p.healthPath(), p.base.Path + "/models"} {
		status, _ := p.get(ctx, path)
		if status == 0 || status >= http.StatusInternalServerError && status != http.StatusNotImplemented {
			return true
		}
	}
	return false
}

// An identity is what a server's list of models shows. The zero value is unknown.
type identity struct {
	known, simulated bool
	onlyModel        string
}

func identityOf(models []gjson.Result) identity {
	if len(models) == 0 {
		return identity{}
	}
	id := identity{known: true, simulated: models[0].Get("owned_by").String() == sim.Owner}
	if len(models) == 1 {
		id.onlyModel = models[0].Get("id").String()
	}
	return id
}

// identify asks a server that may well be gone, since a finished sweep needs none.
func identify(ctx context.Context, p Point) identity {
	probe, err := newProbe(ctx, p)
	if err != nil {
		return identity{}
	}
	_, body := probe.get(ctx, probe.base.Path+"/models")
	return identityOf(gjson.GetBytes(body, "data").Array())
}

// differences names the signs that a saved point was measured on another kind of server.
func (id identity) differences(saved Outcome) (differences []string) {
	if was := saved.Result.Warned("simulated"); id.known && was != id.simulated {
		differences = append(differences, fmt.Sprintf("simulated: %t, not %t", was, id.simulated))
	}
	if was := saved.Result.Settings.Model; saved.Config.Model == "" && id.onlyModel != "" && was != id.onlyModel {
		differences = append(differences, fmt.Sprintf("model: %q, not %q", was, id.onlyModel))
	}
	return differences
}
