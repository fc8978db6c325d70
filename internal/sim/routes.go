package sim

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	completionsRoute = "POST /v1/completions"
	chatRoute        = "POST /v1/chat/completions"
	responsesRoute   = "POST /v1/responses"
	messagesRoute    = "POST /v1/messages"
	embeddingsRoute  = "POST /v1/embeddings"
	rerankRoute      = "POST /v1/rerank"
)

// formats has the routes that give the engine work.
var formats = map[string]func(*reply) format{
	completionsRoute: func(r *reply) format { return r },
	chatRoute:        func(r *reply) format { return r },
	responsesRoute:   func(r *reply) format { return responses{r} },
	messagesRoute:    func(r *reply) format { return messages{r} },
	embeddingsRoute:  func(r *reply) format { return batch{r} },
	rerankRoute:      func(r *reply) format { return batch{r} },
}

// A route answers a request that generates nothing.
type route struct {
	answer      func(body string) (string, *refusal)
	public      bool   // it needs no API key
	contentType string // "" means JSON
}

func (s *Server) newRoutes() map[string]route {
	fixed := func(text string) func(string) (string, *refusal) {
		return func(string) (string, *refusal) { return text, nil }
	}
	var (
		nothing    = route{answer: fixed("")}
		tokenize   = route{answer: s.tokenize}
		detokenize = route{answer: s.detokenize}
		flush      = route{answer: func(string) (string, *refusal) { s.workers.flushCaches(); return "", nil }}
		metrics    = route{answer: s.metrics, public: true, contentType: "text/plain; version=0.0.4; charset=utf-8"}
	)
	routes := map[string]route{
		"GET /v1/models": {answer: fixed(s.models())},
		"GET /health":    {answer: fixed(""), public: true},
		"GET /metrics":   metrics,
	}
	switch s.opts.Dialect {
	case VLLM, SGLang:
		routes["POST /tokenize"], routes["POST /detokenize"] = tokenize, detokenize
		routes["POST /start_profile"], routes["POST /stop_profile"] = nothing, nothing
		if s.opts.Dialect == VLLM {
			routes["POST /reset_prefix_cache"] = flush
			break
		}
		routes["GET /start_profile"], routes["GET /stop_profile"] = nothing, nothing
		routes["GET /flush_cache"], routes["POST /flush_cache"] = flush, flush
	case TRTLLM:
		routes["GET /metrics"], routes["GET /prometheus/metrics"] = route{answer: fixed("[]"), public: true}, metrics
	case Dynamo:
		routes["GET /health"] = route{answer: fixed(`{"status":"healthy","endpoints":[],"instances":[]}`), public: true}
	case LlamaCpp:
		routes["POST /apply-template"] = route{answer: s.applyTemplate}
		metrics.public = false
		routes["GET /metrics"], routes["GET /v1/models"] = metrics, route{answer: fixed(s.models()), public: true}
		routes["GET /health"] = route{answer: fixed(`{"status":"ok"}`), public: true}
		routes["POST /tokenize"], routes["POST /detokenize"] = tokenize, detokenize
	}
	return routes
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	path, underPrefix := strings.CutPrefix(string(ctx.Path()), s.opts.Prefix)
	name := string(ctx.Method()) + " " + path
	if underPrefix && formats[name] != nil {
		s.generate(ctx, name)
		return
	}
	r, found := s.routes[name]
	body, refused := s.receive(ctx, false)
	if !found || !underPrefix {
		refused = &refusal{status: http.StatusNotFound, body: `{"detail":"Not Found"}`}
	}
	if !r.public {
		refused = cmp.Or(refused, s.authorize(ctx))
	}
	var answer string
	if refused == nil {
		answer, refused = r.answer(body)
	}
	if refused != nil {
		ctx.SetStatusCode(refused.status)
		answer = s.opts.Dialect.errorBody(refused)
	}
	ctx.SetContentType(cmp.Or(r.contentType, jsonType))
	ctx.SetBodyString(answer)
}

// generate reads a request to generate, and leaves its reply for serve to send.
func (s *Server) generate(ctx *fasthttp.RequestCtx, route string) {
	c, number := ctx.Conn().(*conn), s.requests.Add(1)
	r := &reply{server: s, opts: &s.opts, number: number, arrived: time.Now()}
	r.format = formats[route](r)
	r.out = writer{conn: c, opts: &s.opts, last: ctx.Request.Header.ConnectionClose()}
	r.fault = s.workers.fault(number, r.arrived)
	c.pending = r
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(net.Conn) {})
	if r.fault == EarlyReply {
		return
	}
	body, refused := s.receive(ctx, true)
	r.out.last = r.out.last || refused != nil // some of the body may be unread
	if s.opts.Dialect == SGLang && !bytes.HasPrefix(ctx.Request.Header.ContentType(), []byte(jsonType)) {
		refused = refuse(http.StatusBadRequest, "Unsupported Media Type: only 'application/json' is allowed")
	}
	r.refused = cmp.Or(s.authorize(ctx), refused)
	if r.refused == nil {
		r.job, r.refused = s.parseJob(body, route)
	}
}

// receive reads a request's body, and shows the request to the hook.
func (s *Server) receive(ctx *fasthttp.RequestCtx, generates bool) (string, *refusal) {
	var body strings.Builder
	if stream := ctx.RequestBodyStream(); stream != nil {
		size := min(max(ctx.Request.Header.ContentLength(), 4<<10), 4<<20)
		body.Grow(size)
		if _, err := io.CopyBuffer(&body, io.LimitReader(stream, maxBody+1), make([]byte, min(size, 32<<10))); err != nil {
			return "", refuse(http.StatusBadRequest, "The request's body broke off: %v", err)
		}
	}
	if body.Len() > maxBody {
		return "", refuse(http.StatusRequestEntityTooLarge, "The request's body is larger than %d MiB.", maxBody>>20)
	}
	if s.opts.OnRequest != nil {
		header := http.Header{}
		for name, value := range ctx.Request.Header.All() {
			header.Add(string(name), string(value))
		}
		s.opts.OnRequest(Request{string(ctx.Method()), string(ctx.Path()), header, []byte(body.String()), ctx.Time(), generates})
	}
	return body.String(), nil
}

func (s *Server) authorize(ctx *fasthttp.RequestCtx) *refusal {
	given := ctx.Request.Header.Peek("Authorization")
	if s.opts.APIKey == "" || subtle.ConstantTimeCompare(given, []byte("Bearer "+s.opts.APIKey)) == 1 {
		return nil
	}
	if s.opts.Dialect == VLLM || s.opts.Dialect == SGLang {
		return &refusal{status: http.StatusUnauthorized, body: `{"error":"Unauthorized"}`}
	}
	return refuse(http.StatusUnauthorized, "Invalid API Key")
}

func (s *Server) models() string {
	limit := ""
	switch s.opts.Dialect {
	case VLLM, SGLang:
		limit = fmt.Sprintf(`,"max_model_len":%d`, s.opts.ContextLength)
	case Dynamo:
		limit = fmt.Sprintf(`,"context_window":%d`, s.opts.ContextLength)
	case LlamaCpp:
		limit = fmt.Sprintf(`,"meta":{"n_ctx":%d}`, s.opts.ContextLength)
	case TRTLLM: // it does not say
	}
	return fmt.Sprintf(`{"object":"list","data":[{"id":%s,"object":"model","created":%d,"owned_by":%q%s}]}`,
		quote(cmp.Or(s.opts.Model, DefaultModel)), time.Now().Unix(), Owner, limit)
}
