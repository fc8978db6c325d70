package player

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// DynamoSessionHeader is the affinity header with which a child also names its parent.
const DynamoSessionHeader = "X-Dynamo-Session-ID"

// Affinity says how a router learns which requests are one conversation. X-Correlation-ID
// is always sent: a UUID for each stream in each play.
type Affinity struct {
	// Headers carry the same id.
	Headers []string `json:"headers,omitempty"`
	// DynamoLease, if not zero, binds each stream for this long with nvext.session_control,
	// which only older Dynamo builds accept.
	DynamoLease time.Duration `json:"dynamo_lease_ns,omitzero"`
}

func (a Affinity) check() error {
	for _, name := range a.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%q is not a header's name: give one such as X-Session-ID", name)
		}
	}
	return nil
}

// mark adds a stream's identity to one of its requests. A root has no parent.
func (a Affinity) mark(req *loadgen.Request, id, parent string, last bool) {
	req.Header = http.Header{}
	req.Header.Set("X-Correlation-ID", id)
	for _, name := range a.Headers {
		req.Header.Set(name, id)
		if parent != "" && strings.EqualFold(name, DynamoSessionHeader) {
			req.Header.Set("X-Dynamo-Parent-Session-ID", parent)
		}
	}
	if a.DynamoLease == 0 {
		return
	}
	control := map[string]any{"session_id": id, "action": "close"}
	if !last {
		control["action"], control["timeout"] = "bind", int(a.DynamoLease.Seconds())
	}
	req.ExtraBody = map[string]any{"nvext": map[string]any{"session_control": control}}
}

// uuid derives an id in the form of a random UUID, so that a salt repeats a run's headers too.
func uuid(play, stream string) string {
	b := sha256.Sum256([]byte(play + "/" + stream))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}
