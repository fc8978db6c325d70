package cli

import (
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

func TestTheAPIFlagOffersEveryAPI(t *testing.T) {
	if !slices.Equal(apiNames, protocol.Names()) {
		t.Errorf("--api offers %q, and the engine has %q", apiNames, protocol.Names())
	}
}
