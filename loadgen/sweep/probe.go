package sweep

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const probeTimeout = 5 * time.Second

// A probe asks a server about itself, and never to generate.
type probe struct {
	*loadgen.Server
	url *url.URL // for its host and port
}

func newProbe(cfg loadgen.Config) (*probe, error) {
	server, err := loadgen.NewServer(cfg)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(server.String())
	return &probe{server, address}, err
}

// health returns the status of /health, or 0 if there was no answer.
func (p *probe) health(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, _, _ := p.Call(ctx, http.MethodGet, "/health", nil)
	return status
}

// models returns the status of /v1/models in the same way, and the list in its reply.
func (p *probe) models(ctx context.Context) (int, gjson.Result) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, reply, _ := p.ListModels(ctx)
	return status, gjson.GetBytes(reply, "data")
}

// ready reports whether the server can take requests. A router may be healthy before it has
// a model, and some servers have no /health, so it looks at the list of models too.
func (p *probe) ready(ctx context.Context) (serverInfo, bool) {
	health := p.health(ctx)
	if health == 0 || health >= http.StatusInternalServerError {
		return serverInfo{}, false
	}
	status, models := p.models(ctx)
	switch {
	case status == http.StatusOK && models.IsArray():
		return serverInfoOf(models.Array()), len(models.Array()) > 0
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return serverInfo{}, true // the run will say what to do about the key
	}
	return serverInfo{}, health == http.StatusOK && status != 0 && status != http.StatusServiceUnavailable
}

// down reports whether the server, or a gateway on its behalf, says that it cannot serve.
// Unlike ready, it lets a server lack both routes.
func (p *probe) down(ctx context.Context) bool {
	failed := func(status int) bool {
		return status == 0 || status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	}
	if failed(p.health(ctx)) {
		return true
	}
	status, _ := p.models(ctx)
	return failed(status)
}

// A serverInfo is what a server's list of models shows. The zero value is unknown.
type serverInfo struct {
	known, simulated bool
	onlyModel        string
}

func serverInfoOf(models []gjson.Result) serverInfo {
	if len(models) == 0 {
		return serverInfo{}
	}
	id := serverInfo{known: true, simulated: models[0].Get("owned_by").String() == sim.Owner}
	if len(models) == 1 {
		id.onlyModel = models[0].Get("id").String()
	}
	return id
}

// askServer asks a server that may well be gone, since a finished sweep needs none.
func askServer(ctx context.Context, cfg loadgen.Config) serverInfo {
	probe, err := newProbe(cfg)
	if err != nil {
		return serverInfo{}
	}
	_, models := probe.models(ctx)
	return serverInfoOf(models.Array())
}

// differences names the signs that a saved point was measured on another kind of server.
func (id serverInfo) differences(saved Outcome) (differences []string) {
	if was := saved.Result.Warned("simulated"); id.known && was != id.simulated {
		differences = append(differences, fmt.Sprintf("simulated: %t, not %t", was, id.simulated))
	}
	was := saved.Result.Settings.Model
	if saved.Config.Model == "" && id.onlyModel != "" && was != id.onlyModel {
		differences = append(differences, fmt.Sprintf("model: %q, not %q", was, id.onlyModel))
	}
	return differences
}
