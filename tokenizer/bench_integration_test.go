//go:build integration

package tokenizer_test

import (
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// prose returns 200 kB of Newton's Opticks, which comes with Go, in texts of about 1,000 tokens.
func prose(b *testing.B) (texts []string) {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	book := readFile(b, filepath.Join(strings.TrimSpace(string(root)), "src", "testdata", "Isaac.Newton-Opticks.txt"))
	for text := range slices.Chunk([]rune(book)[:200_000], 4000) {
		texts = append(texts, string(text))
	}
	return texts
}

// fastest returns the seconds of the fastest of three runs, as reference.py does.
func fastest(work func()) float64 {
	best := math.Inf(1)
	for range 3 {
		start := time.Now()
		work()
		best = min(best, time.Since(start).Seconds())
	}
	return best
}

// BenchmarkAgainstPython reports how many times as fast as Python loading and encoding are.
// Run it with -cpu 1 -benchtime 1x.
func BenchmarkAgainstPython(b *testing.B) {
	texts := prose(b)
	for _, name := range families {
		b.Run(name, func(b *testing.B) {
			dir := unzipped(b, name)
			tok, tokens := load(b, dir), 0
			var python answer
			var loading, encoding float64
			for b.Loop() {
				python = askPython(b, question{Folder: dir, Texts: texts, Timed: true})
				loading = fastest(func() { load(b, dir) })
				encoding = fastest(func() {
					tokens = 0
					for _, text := range texts {
						tokens += len(tok.EncodeSpecial(text))
					}
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(loading*1e3, "load-ms")
			b.ReportMetric(python.LoadSeconds/loading, "load-speedup")
			b.ReportMetric(float64(tokens)/encoding/1e6, "Mtokens/s")
			b.ReportMetric(python.EncodeSeconds/encoding, "encode-speedup")
		})
	}
}

// BenchmarkNoSpaces reports the time for one word of 1 MB, and how much more each byte of
// it costs than in a word of 62.5 kB: 1 is linear, and 16 is quadratic.
func BenchmarkNoSpaces(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	word := make([]byte, 1_000_000)
	for i := range word {
		word[i] = 'a' + byte(random.IntN(26))
	}
	for _, name := range families {
		b.Run(name, func(b *testing.B) {
			tok := family(b, name)
			var short, long float64
			for b.Loop() {
				short = fastest(func() { tok.Encode(string(word[:len(word)/16])) })
				long = fastest(func() { tok.Encode(string(word)) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(long*1e3, "ms/MB")
			b.ReportMetric(long/short/16, "growth")
		})
	}
}

// BenchmarkRoundTrip decodes runs of consecutive ids and encodes the text again, which is
// how other benchmark clients make prompts.
func BenchmarkRoundTrip(b *testing.B) {
	for _, name := range families {
		b.Run(name, func(b *testing.B) {
			tok, random, ids := family(b, name), rand.New(rand.NewPCG(1, 2)), make([]int, 1024)
			for b.Loop() {
				first := random.IntN(tok.VocabSize())
				for i := range ids {
					ids[i] = (first + i) % tok.VocabSize()
				}
				tok.Encode(tok.Decode(ids))
			}
			b.ReportMetric(float64(b.N*len(ids))/b.Elapsed().Seconds()/1e6, "Mtokens/s")
		})
	}
}
