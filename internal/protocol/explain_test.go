package protocol

import (
	"testing"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

func TestExplainHidesSecrets(t *testing.T) {
	got := Explain(401, []byte(`{"error":{"message":"bad key\n0123456789"}}`), secret.Set{"0123456789"})
	if want := "HTTP 401 Unauthorized: bad key [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
