package numpy_test

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
)

// draws is one seed's output from testdata/draws.py.
type draws struct {
	Seed                              uint64
	Legacy, Derived, Modern, Shuffled []int
	GammaMillionths                   []int
	Uniform                           []float64
}

// drawAll makes the calls that testdata/draws.py makes.
func drawAll(seed uint64, n int) draws {
	d := draws{Seed: seed}
	legacy, modern := numpy.NewRandomState(uint32(seed)), numpy.NewGenerator(seed)
	for _, r := range [][2]int{{819, 1025}, {5, 6}, {-3, 151643}, {0, 3 << 30}, {0, 1 << 32}, {7, 3 << 61}} {
		d.Derived = append(d.Derived, legacy.Derive(4).Int(0, 1<<31))
		d.Legacy = append(d.Legacy, legacy.Ints(r[0], r[1], n)...)
		d.Modern = append(d.Modern, modern.Ints(r[0], r[1], n)...)
		d.Uniform = append(d.Uniform, modern.Uniform(0.25, 0.75))
	}
	for _, shape := range []float64{0.2, 1, 1.1, 50} {
		for range n {
			d.GammaMillionths = append(d.GammaMillionths, int(legacy.Gamma(shape)*1e6))
		}
	}
	for i := range 3 * n {
		d.Shuffled = append(d.Shuffled, i)
	}
	s := d.Shuffled
	numpy.NewPython(seed).Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
	return d
}

// The file is the output of "draws.py 3".
func TestDrawsMatchRecordedOnes(t *testing.T) {
	data, err := os.ReadFile("testdata/draws.json")
	if err != nil {
		t.Fatal(err)
	}
	var all []draws
	if err := json.Unmarshal(data, &all); err != nil || len(all) == 0 {
		t.Fatalf("read %d seeds: %v", len(all), err)
	}
	for _, want := range all {
		if got := drawAll(want.Seed, 3); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
}

// The values are from PyTorch 2.13. A range of one value still uses up a draw.
func TestTorchMatchesRecordedDraws(t *testing.T) {
	for seed, want := range map[uint32][]int{
		0:         {5, 5, 5, 1133, 981, 831, 10608180},
		7:         {5, 5, 5, 889, 839, 1153, 14281835},
		1<<32 - 1: {5, 5, 5, 832, 946, 1162, 9928408},
	} {
		random := numpy.NewTorch(seed)
		got := slices.Concat(random.Ints(5, 6, 3), random.Ints(800, 1201, 3), random.Ints(0, 1<<24+1, 4)[3:])
		if !slices.Equal(got, want) {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
