package trace

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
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

// BenchmarkLongSession loads sessions whose requests have little in common. The time for each
// request should not grow with their number.
func BenchmarkLongSession(b *testing.B) {
	for name, entry := range map[string]string{
		"one shared block": `{"type":"s","t":%[1]d,"api_time":0.3,"in":200,"out":2,"hash_ids":[0,%[1]d,1]}`,
		"nothing shared":   `{"type":"s","t":%[1]d,"api_time":2.5,"in":64,"out":2,"hash_ids":[%[1]d]}`,
		"sub-agents": `{"type":"s","t":%[1]d,"in":64,"out":2,"hash_ids":[%[1]d]},` +
			`{"type":"subagent","agent_id":%[1]d,"t":%[1]d.5,"requests":[{"type":"s","t":0,"in":1,"out":1}]}`,
	} {
		for _, size := range []int{5_000, 50_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				entries := make([]string, size)
				for i := range entries {
					entries[i] = fmt.Sprintf(entry, i+1)
				}
				path := fixture.Save(b, b.TempDir(), "long.json", `{"id":"a","block_size":64,"requests":[`+strings.Join(entries, ",")+"]}")
				for b.Loop() {
					corpus, err := Read(b.Context(), Format{}, path)
					if err != nil {
						b.Fatal(err)
					}
					corpus.Traces[0].Tree(Recorded)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/entry")
			})
		}
	}
}
