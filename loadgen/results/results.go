// Package results finds and reads saved results: loadgen's own, benchmark_serving.py's,
// and InferenceX's per-GPU rows and agentic aggregates.
//
// A path is a file or a folder. A folder is searched to any depth for .json and .json.gz
// files. What is hidden there, or is JSON of some other kind, is passed over, but a damaged
// file is an error: it may have been the one that mattered.
package results

import (
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Run is one measurement, in the same terms whichever tool saved it.
// A zero field is one that its file lacks. Text is made safe to print.
type Run struct {
	Path        string
	Model       string
	Concurrency int
	Rate        float64 // arrivals per second, in an open loop
	// Labels describe the deployment. Their names are in lower case, such as topology and image.
	Labels map[string]string
	// Figures has the result file's names and units, such as output_throughput and p99_ttft_ms.
	Figures map[string]float64
	// InvalidReasons say why the figures must not be used. A valid run has none.
	InvalidReasons []string
	Warnings       []loadgen.Warning
	// Result is the whole result if loadgen saved it, and otherwise nil.
	Result *loadgen.Result
}

// Load returns the runs under paths, each of which must hold one at least. A run that was saved in
// several files counts once. Shards are an error, unless the result of their [Merge] is there too.
func Load(paths ...string) ([]Run, error) {
	found, err := saved.LoadWithResults(paths...)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(found))
	for i, r := range found {
		runs[i] = Run{
			Path: r.Path, Model: r.Model(), Concurrency: r.Pace.Concurrency, Rate: r.Pace.Rate, Labels: r.Labels,
			Figures: r.Figures, InvalidReasons: r.Invalid, Warnings: r.Warnings, Result: r.Result,
		}
	}
	return runs, nil
}

// Merge is [loadgen.Merge] for the shards under paths. It writes nothing: out is where the caller
// will save the result, or is empty. An earlier merge at out is passed over, and a shard there is an error.
func Merge(out string, paths ...string) (*loadgen.Result, error) {
	shards := map[string]*loadgen.Result{}
	for _, path := range paths {
		found, err := saved.Whole(path)
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			shard, atOut := file.Result.Settings.Shard, files.Same(file.Path, out)
			switch {
			case atOut && shard.Count > 0:
				return nil, fmt.Errorf("the output path would overwrite shard %v, which is read for the argument %s: "+
					"write somewhere else", shard, path)
			case shards[file.Path] != nil:
				return nil, fmt.Errorf("shard %v is repeated: %s is given twice", shard, file.Path)
			case !atOut:
				shards[file.Path] = file.Result
			}
		}
	}
	return loadgen.Merge(shards)
}
