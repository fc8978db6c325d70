// Package sweep measures many points into one folder. [Run] measures a given set, and [Search]
// looks for the highest load that meets an SLO.
//
// Both save each point as it ends, so the same call resumes after any interruption, and both
// can start the server. A saved point is reused if it is valid and has the same settings. Any
// [loadgen.Workload] will do: it is identified by the Settings of its [loadgen.Plan].
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Config describes a sweep or a search. It needs Dir, and one of Concurrency, Rates and Points.
type Config struct {
	// Base is what the points share. A nil Workload means a zero [loadgen.Synthetic].
	Base loadgen.Config
	// Concurrency lists the levels to measure. A search looks from the lowest to the highest.
	Concurrency []int
	// Rates lists arrivals per second to measure in place of Concurrency; Base.Concurrency is then a
	// limit on open sessions. Unless Base has Requests or a Duration, a sweep's point lasts a minute
	// and 100 sessions at least, and a search's runs until its verdict is clear.
	Rates []float64
	// Shapes replace the lengths of a Synthetic workload, and each is measured at every level.
	// Nil leaves the workload as it is. A search takes one at most.
	Shapes []Shape
	// Points gives Run its points one by one, in place of Base, Concurrency and Shapes.
	Points []Point
	// Repeat is how many times Run measures each point, up to 1000. Zero means once.
	Repeat int

	// SLO is what a point of a search must meet, as for [loadgen.Result.Meets].
	// It may be empty if a class has its own.
	SLO string
	// Tolerance is how far above a search's answer the limit may be, as a share of it. Zero is exact.
	Tolerance float64
	// MaxDuration caps a run of a search by rate that goes on until its verdict is clear, as
	// 25,600 sessions also do. Zero means 10 minutes.
	MaxDuration time.Duration
	// Peak is a load, in a search's own unit, to work out Answer.Replicas for.
	Peak float64
	// NoWarmup has a search judge the opening burst too. Otherwise a zero Base.Warmup means
	// twice the concurrency, or a tenth of a run that goes on until its verdict is clear, so that
	// a point is judged in its steady state. A replay, which takes no warm-up count, needs it set.
	NoWarmup bool

	// Dir is the folder that the points are saved in. It takes one sweep at a time.
	Dir string
	// Overwrite measures again the points that were saved with other settings, which are
	// otherwise an error. The old results move to the subfolder "replaced".
	Overwrite bool

	// Serve is a shell command that starts the server for each point and stays in the foreground.
	// It finds PORT, CONC, RATE, ISL, OSL, MAX_MODEL_LEN and MODEL in its environment, where they are
	// known. Empty means that the server is running.
	Serve string
	// ReuseServer starts one server for all of the levels and Shapes, sized for the largest.
	// A search always does.
	ReuseServer bool
	// AnyPort lets a started server have another port than the URL's, if that one is taken.
	AnyPort bool
	// ReadyTimeout is how long a started server has to become healthy, and how long a search
	// waits for any other that is down. Zero means 30 minutes for the one, 30 seconds for the other.
	ReadyTimeout time.Duration

	// Measure runs one point. Nil means [loadgen.Run].
	Measure func(context.Context, loadgen.Config) (*loadgen.Result, error)
	// Log, if set, is given lines for people: what the sweep is doing, and how each point went.
	Log func(text string)
}

const (
	maxRepeat           = 1000
	leastRate, mostLoad = 1e-6, 1e9
)

// withDefaults fills in the zero fields.
func (c Config) withDefaults() Config {
	if c.Measure == nil {
		c.Measure = loadgen.Run
	}
	if c.Log == nil {
		c.Log = func(string) {}
	}
	c.MaxDuration = cmp.Or(c.MaxDuration, 10*time.Minute)
	if c.Serve != "" {
		c.ReadyTimeout = cmp.Or(c.ReadyTimeout, 30*time.Minute)
	}
	c.ReadyTimeout = cmp.Or(c.ReadyTimeout, 30*time.Second) // there may be nobody to start it again
	return c
}

// validate checks what Run and Search have in common.
func (c Config) validate() error {
	_, hasLengths := synthetic(c.Base.Workload)
	switch {
	case c.Dir == "":
		return errors.New("give Config.Dir: the folder that each point is saved in")
	case c.Repeat < 0:
		return errors.New("Config.Repeat must not be negative")
	case c.Repeat > maxRepeat:
		return fmt.Errorf("Config.Repeat may be %d at most", maxRepeat)
	case len(c.Points) > 0 && len(c.Concurrency)+len(c.Rates)+len(c.Shapes) > 0:
		return errors.New("Config.Points takes the place of Config.Concurrency, Config.Rates and Config.Shapes: give one or the other")
	case c.byRate() && len(c.Concurrency) > 0:
		return errors.New("give Config.Rates or Config.Concurrency: with rates, Config.Base may limit the concurrency")
	case slices.ContainsFunc(c.Rates, func(rate float64) bool { return !(rate >= leastRate && rate <= mostLoad) }):
		return fmt.Errorf("each of Config.Rates must be from %g to %g", leastRate, mostLoad)
	case len(c.Points) == 0 && !c.byRate() && (len(c.Concurrency) == 0 || slices.Min(c.Concurrency) < 1):
		return errors.New("give Config.Concurrency: the levels to measure, each above 0")
	case len(c.Shapes) > 0 && !hasLengths:
		return fmt.Errorf("Config.Shapes needs a Synthetic workload, and a %T has its own lengths", c.Base.Workload)
	}
	for _, p := range c.Points {
		if p.Name == "" || p.Name != filepath.Base(p.Name) {
			return fmt.Errorf("Point.Name must be the name of a file, with no folder, and %q is not", p.Name)
		}
	}
	return nil
}
