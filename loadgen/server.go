package loadgen

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

const (
	modelListTimeout = 8 * time.Second
	simulatorOwner   = "loadgen-sim"
	llamaOwner       = "llamacpp"
)

// ServerStats are what the server said of itself.
type ServerStats struct {
	Owner         string        `json:"owned_by,omitzero"`       // from its model list, such as "vllm"
	ContextLength int           `json:"context_length,omitzero"` // zero if it did not say
	Metrics       ServerMetrics `json:"metrics,omitzero"`
}

func (s ServerStats) warnings() []Warning {
	if s.Owner != simulatorOwner {
		return nil
	}
	return []Warning{{"simulated", "these figures come from loadgen's simulator, not from a real server"}}
}

// meetServer checks the address, the key and the model, and asks the server to generate nothing.
func (j *job) meetServer(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, modelListTimeout)
	defer cancel()
	e := j.endpoint
	where := e.options.URL.String() + e.base + "/models"
	status, body, err := wire.Call(ctx, e.options, http.MethodGet, e.base+"/models"+e.query, nil)
	switch {
	case err != nil && j.Model != "" && parent.Err() == nil && j.acceptsConnections(parent, err):
		return nil // a server need not list its models
	case err != nil:
		return unreachable(e.options.URL.String(), err, ctx.Err() != nil)
	case status == http.StatusUnauthorized, status == http.StatusForbidden && j.Model == "":
		return j.keyRefused(where, status)
	}

	var models []gjson.Result
	if status == http.StatusOK && gjson.ValidBytes(body) {
		models = gjson.GetBytes(body, "data.#(id)#").Array()
	}
	switch {
	case len(models) > 0:
		return cmp.Or(j.chooseModel(models), j.checkLlamaKey(ctx))
	case j.Model != "":
		return nil
	case status == http.StatusServiceUnavailable:
		return fmt.Errorf("%s answered 503 Service Unavailable: the server may still be loading, so try again when it is ready", where)
	}
	return fmt.Errorf("%s answered %d %s with no list of models: check the URL, or name the model with --model", where, status, http.StatusText(status))
}

func (j *job) keyRefused(where string, status int) error {
	advice := "set OPENAI_API_KEY (Config.APIKey in Go)"
	if j.APIKey != "" {
		advice = "check the key in OPENAI_API_KEY (Config.APIKey in Go)"
	}
	return fmt.Errorf("%s answered %d %s: %s", where, status, http.StatusText(status), advice)
}

// checkLlamaKey tries the key on a route that needs it, since llama.cpp lists its models to anyone.
func (j *job) checkLlamaKey(ctx context.Context) error {
	if j.server.Owner != llamaOwner {
		return nil
	}
	e := j.endpoint
	status, body, _ := wire.Call(ctx, e.options, http.MethodGet, e.root+"/props"+e.query, nil)
	// A gateway's own refusal may be of this route only.
	if status == http.StatusUnauthorized && gjson.GetBytes(body, "error.type").Str == "authentication_error" {
		return j.keyRefused(e.options.URL.String()+e.root, status)
	}
	return nil
}

// acceptsConnections reports whether a failed call at least reached the server, and took little time.
func (j *job) acceptsConnections(ctx context.Context, callErr error) bool {
	if errors.Is(callErr, context.DeadlineExceeded) {
		return false
	}
	client, err := wire.NewClient(j.endpoint.options)
	if err != nil {
		return false
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return client.Connect(ctx, 1) == nil
}

func unreachable(where string, err error, timedOut bool) error {
	advice := "check that the server is running, and that --url gives its address"
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case timedOut:
		return fmt.Errorf("no answer from %s within %v: %s", where, modelListTimeout, advice)
	case untrusted:
		advice = "give its authority's certificate with --ca-cert, or skip the check with --insecure"
	case plain:
		advice = "the server does not speak TLS, so use http://"
	}
	return fmt.Errorf("cannot reach %s (%w): %s", where, err, advice)
}

func (j *job) chooseModel(models []gjson.Result) error {
	const maxNamed = 8
	var names []string
	for _, model := range models {
		name := model.Get("id").String()
		if name == j.Model || j.Model == "" && len(models) == 1 {
			j.Model, j.server = name, j.describeServer(model)
			return nil
		}
		names = append(names, strconv.Quote(name))
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "…")
	}
	switch served := strings.Join(names, ", "); {
	case j.Model == "":
		return fmt.Errorf("the server has %d models (%s): choose one with --model", len(models), served)
	case !j.AnyModel:
		return fmt.Errorf("the server has no model %q, only %s: correct --model, or send it anyway with --any-model", j.Model, served)
	}
	j.server.Owner = j.describeServer(models[0]).Owner
	return nil
}

func (j *job) describeServer(model gjson.Result) ServerStats {
	owner := model.Get("owned_by").String()
	if owner != simulatorOwner && owner != llamaOwner { // these must be known even to a key that spells them
		owner = j.endpoint.secrets.Hide(owner)
	}
	return ServerStats{
		Owner:         owner,
		ContextLength: int(cmp.Or(model.Get("max_model_len").Int(), model.Get("context_window").Int(), model.Get("meta.n_ctx").Int())),
	}
}
