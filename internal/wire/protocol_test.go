package wire_test

import (
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/wire"
)

// The tests inside package wire read real replies, and cannot import protocol, which imports wire.
func init() {
	wire.NewDecoder = func(api string, stream bool) wire.Decoder {
		d := new(protocol.Decoder)
		d.Expect(protocol.Find(api), stream)
		d.ExpectBatch(protocol.Batch{Inputs: 2, Results: 2})
		return d
	}
}
