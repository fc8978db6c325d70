package wire

import (
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// Stats are a client's measure of itself.
type Stats struct {
	Clock                           string
	TokenEvents, Dials, Redials     int64
	Lag, Overshoot, Dial, Handshake *metrics.Histogram[time.Duration]
}
