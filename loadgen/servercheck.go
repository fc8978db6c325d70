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

// add takes in what one more of a run's servers said.
func (s *ServerStats) add(other ServerStats) {
	if s.Owner == "" || other.Owner == simulatorOwner {
		s.Owner = other.Owner
	}
	if other.ContextLength > 0 {
		s.ContextLength = min(cmp.Or(s.ContextLength, other.ContextLength), other.ContextLength)
	}
}

func (s ServerStats) warnings() []Warning {
	if s.Owner != simulatorOwner {
		return nil
	}
	return []Warning{{"simulated", "these figures come from loadgen's simulator, not from a real server"}}
}

// A servedModel is the model that a run asks for, and what the server says of it.
type servedModel struct {
	name  string
	stats ServerStats
}

// check tries the address, the key and the model, and asks the server to generate nothing.
// An empty model means the server's only one.
func (s *Server) check(parent context.Context, model string, anyModel bool) (servedModel, error) {
	ctx, cancel := context.WithTimeout(parent, modelListTimeout)
	defer cancel()
	where := s.modelsAddress()
	status, body, err := s.ListModels(ctx)
	switch {
	case err != nil && model != "" && parent.Err() == nil && s.acceptsConnections(parent, err):
		return servedModel{name: model}, nil // a server need not list its models
	case err != nil:
		return servedModel{}, unreachable(s.options.URL.String(), err, ctx.Err() != nil)
	case status == http.StatusUnauthorized, status == http.StatusForbidden && model == "":
		return servedModel{}, s.keyRefused(where, status)
	}

	var models []gjson.Result
	if status == http.StatusOK && gjson.ValidBytes(body) {
		models = gjson.GetBytes(body, "data.#(id)#").Array()
	}
	s.listsModels.Store(len(models) > 0)
	if len(models) == 0 && model == "" && s.api.batched() {
		_, info, _ := s.Call(ctx, http.MethodGet, "/info", nil) // as Text Embeddings Inference has
		model = gjson.GetBytes(info, "model_id").Str
	}
	switch {
	case len(models) > 0:
		served, err := chooseModel(models, model, anyModel)
		if err == nil && served.stats.Owner == llamaOwner {
			err = s.checkLlamaKey(ctx)
		}
		return served, s.secrets.HideInError(err)
	case model != "":
		return servedModel{name: model}, nil
	case status == http.StatusServiceUnavailable:
		return servedModel{}, fmt.Errorf(
			"%s answered 503 Service Unavailable: the server may still be loading, so try again when it is ready", where)
	}
	return servedModel{}, fmt.Errorf(
		"%s answered %d %s with no list of models: check the URL, or name the model with Config.Model",
		where, status, http.StatusText(status))
}

func (s *Server) keyRefused(where string, status int) error {
	advice := "set Config.APIKey"
	if s.header.Get("Authorization") != "" {
		advice = "check the key in Config.APIKey"
	}
	return fmt.Errorf("%s answered %d %s: %s", where, status, http.StatusText(status), advice)
}

// checkLlamaKey tries the key on a route that needs it, since llama.cpp lists its models to anyone.
func (s *Server) checkLlamaKey(ctx context.Context) error {
	status, body, _ := s.Call(ctx, http.MethodGet, "/props", nil)
	// A gateway's own refusal may be of this route only.
	if status == http.StatusUnauthorized && gjson.GetBytes(body, "error.type").Str == "authentication_error" {
		return s.keyRefused(s.address("/props"), status)
	}
	return nil
}

// acceptsConnections reports whether a failed call at least reached the server, and took little time.
func (s *Server) acceptsConnections(ctx context.Context, callErr error) bool {
	if errors.Is(callErr, context.DeadlineExceeded) {
		return false
	}
	client, err := wire.NewClient(s.options)
	if err != nil {
		return false
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return client.Connect(ctx, 1) == nil
}

func unreachable(where string, err error, timedOut bool) error {
	advice := "check that the server is running, and that Config.URL gives its address"
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case timedOut:
		return fmt.Errorf("no answer from %s within %v: %s", where, modelListTimeout, advice)
	case untrusted:
		advice = "give its authority's certificate with Config.TLS.RootCAs, or skip the check with Config.TLS.InsecureSkipVerify"
	case plain:
		advice = "the server does not speak TLS, so use http://"
	}
	return fmt.Errorf("cannot reach %s (%w): %s", where, err, advice)
}

func chooseModel(models []gjson.Result, asked string, anyModel bool) (servedModel, error) {
	const maxNamed = 8
	var names []string
	for _, model := range models {
		name := model.Get("id").String()
		if name == asked || asked == "" && len(models) == 1 {
			length := cmp.Or(model.Get("max_model_len").Int(), model.Get("context_window").Int(),
				model.Get("meta.n_ctx").Int(), model.Get("context_length").Int())
			return servedModel{name, ServerStats{Owner: model.Get("owned_by").String(), ContextLength: int(length)}}, nil
		}
		names = append(names, strconv.Quote(name))
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "…")
	}
	listed := strings.Join(names, ", ")
	switch {
	case asked == "":
		return servedModel{}, fmt.Errorf("the server has %d models (%s): choose one with Config.Model", len(models), listed)
	case !anyModel:
		return servedModel{}, fmt.Errorf(
			"the server has no model %q, only %s: correct Config.Model, or send it anyway with Config.AnyModel", asked, listed)
	}
	return servedModel{asked, ServerStats{Owner: models[0].Get("owned_by").String()}}, nil
}
