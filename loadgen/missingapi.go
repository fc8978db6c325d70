package loadgen

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

const probeTimeout = 3 * time.Second

// explainNotFound adds the APIs that the server has to the report of a 404, if it lacks one that
// the run used.
func (j *job) explainNotFound(ctx context.Context, res *Result) {
	failures := res.Errors[KindHTTPStatus]
	if !strings.HasPrefix(failures.Example, "HTTP 404") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if !slices.ContainsFunc(j.routes, func(r *route) bool { return !j.server.answers(ctx, r.paths[0]) }) {
		return // it is the model that was not found
	}
	var found []string
	for _, api := range protocol.APIs {
		if j.server.answers(ctx, j.server.base+api.Route+j.server.query) {
			found = append(found, api.Name)
		}
	}
	if found == nil {
		return
	}
	explained := fmt.Sprintf("%s (the server has these APIs: %s; choose one with Config.API)", failures.Example, strings.Join(found, ", "))
	for i, reason := range res.InvalidReasons {
		res.InvalidReasons[i] = strings.Replace(reason, failures.Example, explained, 1)
	}
	res.Errors[KindHTTPStatus] = ErrorCount{failures.Count, explained}
}

// answers reports whether the server has a route. It sends an empty object, which asks for no
// work, and which a server that has the route refuses as invalid.
func (s *Server) answers(ctx context.Context, target string) bool {
	reply, _ := s.send(ctx, http.MethodPost, s.options.URL.String()+target, s.header, []byte("{}"), maxReplyHead)
	return slices.Contains([]int{
		http.StatusOK, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError,
	}, reply.status)
}
