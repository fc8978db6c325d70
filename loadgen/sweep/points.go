package sweep

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// A Shape is an input and an output length, in tokens.
type Shape struct{ ISL, OSL int }

// A Point is one run of a sweep. Only Name and Config are required.
type Point struct {
	// Name is that of its file, without ".json". Of points with one name, only the first counts.
	Name string
	// Curve names what it shares with the points that differ only in their load.
	Curve  string
	Config loadgen.Config
	// Env is given to Config.Serve, as NAME=value. Neighbours with the same Env share a server.
	Env []string
	// ReadyTimeout, if set, takes the place of Config.ReadyTimeout when a server is started for it.
	ReadyTimeout time.Duration

	// IgnoreLabels are the keys of Config.Labels that may differ in a saved result.
	IgnoreLabels []string
	// BeforeRun, if set, may change the Config just before each run, when its URL is final. A saved
	// point is still compared with the Config as it was given.
	// newServer says that Config.Serve was started for this run, so its caches are empty.
	BeforeRun func(cfg *loadgen.Config, newServer bool)
	// Aggregate, if set, returns what to save beside a valid result as "agg_<Name>.json", or nil.
	// It is called after the run, and on resuming if that file is missing.
	Aggregate func(*loadgen.Result) (any, error)

	byRate bool // it is one of Config.Rates
	repeat int  // 0 for the first
}

const (
	defaultLength     = 1024
	contextMargin     = 256 // what MAX_MODEL_LEN allows beyond a prompt and its reply
	bytesPerToolToken = 3   // few, since there is no tokenizer to ask
)

// synthetic returns the workload as a Synthetic, if it is one.
func synthetic(workload loadgen.Workload) (loadgen.Synthetic, bool) {
	switch w := workload.(type) {
	case loadgen.Synthetic:
		return w, true
	case *loadgen.Synthetic:
		return *w, true
	}
	return loadgen.Synthetic{}, workload == nil
}

// shapes returns the lengths to measure. The zero shape is that of a workload with its own.
func (c Config) shapes() []Shape {
	w, hasLengths := synthetic(c.Base.Workload)
	if !hasLengths {
		return []Shape{{}}
	}
	shapes := slices.Clone(c.Shapes)
	if len(shapes) == 0 {
		shapes = []Shape{{}}
	}
	for i, shape := range shapes {
		shapes[i] = Shape{cmp.Or(shape.ISL, w.ISL, defaultLength), cmp.Or(shape.OSL, w.OSL, defaultLength)}
	}
	return shapes
}

// loads returns the concurrencies as given, or else the rates from the lowest up.
func (c Config) loads() []float64 {
	loads := slices.Sorted(slices.Values(c.Rates))
	for _, concurrency := range c.Concurrency {
		loads = append(loads, float64(concurrency))
	}
	return loads
}

// point returns the point of one shape at one load.
func (c Config) point(shape Shape, load float64) Point {
	p := Point{Curve: "workload", Config: c.Base, Env: c.serverEnv(shape, load), byRate: c.byRate()}
	kind := "conc"
	if p.byRate {
		kind, p.Config.Rate = "rate", load
	} else {
		p.Config.Concurrency = int(load)
	}
	if _, ok := c.Base.Workload.(loadgen.Dataset); ok {
		p.Curve = "dataset"
	}
	if _, ok := c.Base.Workload.(traffic.Mix); ok {
		p.Curve = "traffic"
	}
	if w, ok := synthetic(c.Base.Workload); ok {
		w.ISL, w.OSL = shape.ISL, shape.OSL
		p.Curve, p.Config.Workload = display.Lengths(shape.ISL, shape.OSL), w
		if api := c.api(); w.Batch > 0 || api != nil && api.Batched {
			p.Curve = fmt.Sprintf("%d_batch%d", shape.ISL, max(w.Batch, 1))
		}
	}
	p.Name = fmt.Sprintf("%s_%s%s", p.Curve, kind, display.Decimal(load))
	return p
}

// serverEnv returns the variables for a server that must take this shape and load.
func (c Config) serverEnv(shape Shape, load float64) []string {
	env := []string{"CONC=" + display.Decimal(load)}
	if c.byRate() {
		env = []string{"RATE=" + display.Decimal(load)}
	}
	if c.byRate() && c.Base.Concurrency > 0 {
		env = append(env, fmt.Sprint("CONC=", c.Base.Concurrency))
	}
	if shape.ISL > 0 {
		env = append(env, fmt.Sprint("ISL=", shape.ISL), fmt.Sprint("OSL=", shape.OSL))
	}
	if length := c.longestSession(shape); length > 0 {
		env = append(env, fmt.Sprint("MAX_MODEL_LEN=", length+contextMargin))
	}
	if c.Base.Model != "" {
		env = append(env, "MODEL="+c.Base.Model)
	}
	return env
}

// api returns nil unless Base names one.
func (c Config) api() *protocol.API {
	return cmp.Or(protocol.Find(string(c.Base.API)), protocol.AtPath(c.Base.URL))
}

// longestSession returns the tokens that a server's context must hold, or 0 if they are not known.
// Every turn of a conversation at its longest would ask for more than most models have, so the
// others count at their 99th percentiles.
func (c Config) longestSession(shape Shape) (longest int) {
	limit := protocol.OutputLimit(c.api(), c.Base.MaxTokensField, c.Base.ExtraBody)
	hasImages := func(w loadgen.Synthetic) bool { return w.Images > 0 || w.ImageSize.X > 0 } // only the server can count them
	if w, ok := synthetic(c.Base.Workload); ok && !hasImages(w) {
		return shape.ISL + cmp.Or(limit, shape.OSL)
	}
	mix, _ := c.Base.Workload.(traffic.Mix)
	for _, class := range mix {
		if class.Dataset != "" || hasImages(class.Prompts) {
			return 0
		}
		api, field := cmp.Or(protocol.Find(string(class.API)), c.api()), cmp.Or(class.MaxTokensField, c.Base.MaxTokensField)
		own := protocol.OutputLimit(api, field, class.ExtraBody)
		turn := func(p float64) int {
			return cmp.Or(class.ISL.Quantile(p), class.Prompts.ISL, defaultLength) +
				cmp.Or(limit, own, class.OSL.Quantile(p), class.Prompts.OSL, defaultLength)
		}
		tools, _ := json.Marshal(cmp.Or(class.Prompts.Tools, new(loadgen.Tools))) // they may come on top of ISL
		longest = max(longest, class.SystemLen+len(tools)/bytesPerToolToken+turn(1)+max(class.Turns.Quantile(1)-1, 0)*turn(0.99))
	}
	return longest
}

// grid returns every shape at every load.
func (c Config) grid() []Point {
	var points []Point
	var largest Shape
	for _, shape := range c.shapes() {
		largest = Shape{max(largest.ISL, shape.ISL), max(largest.OSL, shape.OSL)}
		for _, load := range c.loads() {
			p := c.point(shape, load)
			if c.openEnded() {
				p.Config.Requests = max(int(load*sweepDuration.Seconds()), sweepRequests)
			}
			points = append(points, p)
		}
	}
	if c.ReuseServer {
		for i := range points {
			points[i].Env = c.serverEnv(largest, slices.Max(c.loads()))
		}
	}
	return points
}

// batches groups the points that share a server, and adds the repeats. A batch runs all of its
// points before it repeats any, so that a slow spell does not fall on one point's repeats.
func (c Config) batches() [][]Point {
	points := c.Points
	if len(points) == 0 {
		points = c.grid()
	}
	var batches [][]Point
	seen := map[string]bool{}
	for i, p := range points {
		if i == 0 || c.Serve != "" && !slices.Equal(p.Env, points[i-1].Env) {
			batches = append(batches, nil)
		}
		if !seen[p.Name] {
			seen[p.Name] = true
			batches[len(batches)-1] = append(batches[len(batches)-1], p)
		}
	}
	for i, firsts := range batches {
		for repeat := 2; repeat <= c.Repeat; repeat++ {
			for _, p := range firsts {
				batches[i] = append(batches[i], p.repeated(repeat))
			}
		}
	}
	return batches
}

func (p Point) repeated(repeat int) Point {
	labels := map[string]string{"repeat": strconv.Itoa(repeat)}
	maps.Copy(labels, p.Config.Labels)
	p.Name, p.repeat, p.Config.Labels = fmt.Sprintf("%s_rep%d", p.Name, repeat), repeat, labels
	return p
}

// load returns what sets the point apart on its curve.
func (p Point) load() float64 {
	if p.byRate {
		return p.Config.Rate
	}
	return float64(p.Config.Concurrency)
}

func (p Point) loadName() string {
	if p.byRate {
		return "rate " + display.Decimal(p.load())
	}
	return "concurrency " + display.Decimal(p.load())
}

func (p Point) title() string {
	title := cmp.Or(p.Curve, p.Name) + ", " + p.loadName()
	if p.repeat > 0 {
		title += fmt.Sprintf(", repeat %d", p.repeat)
	}
	return title
}
