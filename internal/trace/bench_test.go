package trace

import (
	"os"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
)

func BenchmarkRead(b *testing.B) {
	path := tracetest.Write(b, tracetest.Generate(0, tracetest.Shape{Requests: 250, Opening: 2000, Growth: 100}))
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(info.Size())
	for b.Loop() {
		if _, err := Read(b.Context(), Format{}, path); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkTree takes a session far longer than is usual, with hundreds of chains.
func BenchmarkTree(b *testing.B) {
	corpus, err := Read(b.Context(), Format{}, tracetest.Write(b, tracetest.Generate(0, tracetest.Shape{Requests: 10_000, Opening: 20, Growth: 2})))
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		corpus.Traces[0].Tree(AgentX)
	}
}
