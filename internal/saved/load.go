package saved

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// Load reads every run under paths, of any [Source]. A run that was saved in several files
// counts once. Shards are left out if the result merged from them is there too, and are an
// error if it is not. Figures gains the given statistics, such as "p75", wherever a file can give them.
func Load(paths []string, statistics ...string) ([]*Run, error) {
	return load(paths, func(at location, object gjson.Result) (*Run, bool, error) {
		run, ok, err := decodeRun(at, object)
		if ok {
			run.addStatistics(statistics)
			run.Result = nil // its histograms would fill the memory in a large sweep
			for _, group := range run.Groups {
				group.Result = nil
			}
		}
		return run, ok, err
	})
}

// LoadWithResults is [Load], but it keeps each Run.Result.
func LoadWithResults(paths ...string) ([]*Run, error) { return load(paths, decodeRun) }

func load(paths []string, decode decoder[*Run]) ([]*Run, error) {
	runs, err := collect(paths, "a result of loadgen, benchmark_serving.py, vLLM, SGLang or InferenceX", decode)
	if err != nil {
		return nil, err
	}
	return distinct(runs)
}

// FromResults returns what [Load] would, had the results been saved as name[0], name[1] and so on.
func FromResults(name string, results []*loadgen.Result, statistics ...string) ([]*Run, error) {
	if len(results) == 0 || slices.Contains(results, nil) {
		return nil, fmt.Errorf("%s must have one result or more, and no nil", name)
	}
	runs := make([]*Run, len(results))
	for i, result := range results {
		at := location{name, fmt.Sprintf("%s[%d]", name, i)}
		data, err := result.MarshalJSON()
		if err == nil {
			runs[i], _, err = decodeRun(at, gjson.ParseBytes(data))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at.path, err)
		}
		runs[i].addStatistics(statistics)
	}
	return distinct(runs)
}

// distinct leaves one run for each measurement.
func distinct(runs []*Run) ([]*Run, error) {
	runs, err := dropShards(runs)
	if err != nil {
		return nil, err
	}
	return dropCopies(dropDerived(runs)), nil
}

func decodeRun(at location, object gjson.Result) (*Run, bool, error) {
	var read func(*Run, gjson.Result) error
	switch has := func(key string) bool { return object.Get(key).Exists() }; {
	case isNative(object):
		read = (*Run).readNative
	case has("conc") && has("request_metrics"):
		read = (*Run).readAgentic
	case has("conc") && has("tput_per_gpu"):
		read = (*Run).readRow
	case has("completed") && has("output_throughput"):
		read = (*Run).readServing
	default:
		return nil, false, nil
	}
	run := &Run{
		Path: printable(at.path), Root: printable(at.root), Work: map[string]string{}, Labels: map[string]string{},
		Figures: map[string]float64{}, Percentiles: map[string][]Percentile{},
	}
	if err := read(run, object); err != nil {
		return nil, false, err
	}
	run.foldTopology()
	if run.GPUs > 0 {
		run.Labels["gpus"] = fmt.Sprint(run.GPUs)
	}
	if run.Valid() && !run.Batched && run.Figures["output_throughput"] == 0 {
		run.Invalid = []string{"it has no output throughput"}
	}
	return run, true, nil
}

func dropShards(runs []*Run) ([]*Run, error) {
	type key struct {
		pace Pace
		salt string
	}
	isShard := func(r *Run) bool { return r.shard.Count > 1 }
	merged := map[key][]*Run{}
	for _, r := range runs {
		if r.Source == Native && !isShard(r) {
			merged[key{r.Pace, r.salt}] = append(merged[key{r.Pace, r.salt}], r)
		}
	}
	for _, r := range runs {
		if isShard(r) && !slices.ContainsFunc(merged[key{r.Pace, r.salt}], r.sameDeployment) {
			return nil, fmt.Errorf("%s is only shard %v of a run: join the shards with `loadgen merge`, and use its result", r.Path, r.shard)
		}
	}
	return slices.DeleteFunc(runs, isShard), nil
}

// dropDerived folds each agg_<name>.json into the <name>.json beside it.
func dropDerived(runs []*Run) []*Run {
	byPath := map[string]*Run{}
	for _, r := range runs {
		byPath[filepath.Clean(r.Path)] = r
	}
	return slices.DeleteFunc(runs, func(r *Run) bool {
		folder, name := filepath.Split(r.Path)
		name, derived := strings.CutPrefix(name, "agg_")
		original := byPath[filepath.Join(folder, name)]
		if !derived || original == nil || r.detail() >= original.detail() || original.Pace.Concurrency != r.Pace.Concurrency {
			return false
		}
		inRow := func(figure string) (float64, bool) { return r.Figures[figure], r.Figures[figure] > 0 }
		if names := original.contradicted(inRow); len(names) > 0 {
			original.warn("row_differs", "the agg_ row beside this file was not used, and has other values of ", names)
		}
		original.learnFrom(r)
		return true
	})
}

// dropCopies keeps the fullest of the runs whose figures agree to more digits than two
// measurements ever do. Taken for repeats, copies would show a server with no noise.
func dropCopies(runs []*Run) []*Run {
	fullestFirst := slices.Clone(runs)
	slices.SortStableFunc(fullestFirst, func(a, b *Run) int { return cmp.Compare(b.detail(), a.detail()) })
	kept, copies := map[string][]*Run{}, map[*Run]bool{}
	for _, r := range fullestFirst {
		key := fmt.Sprintf("%d %t %.9g %.9g %.9g", r.Pace.Concurrency, r.Valid(),
			cmp.Or(r.Figures["output_throughput"], r.Figures["total_token_throughput"]), r.Figures["mean_ttft_ms"], r.Figures["mean_tpot_ms"])
		if i := slices.IndexFunc(kept[key], r.mayBeCopyOf); i >= 0 {
			kept[key][i].learnFrom(r)
			copies[r] = true
		} else {
			kept[key] = append(kept[key], r)
		}
	}
	return slices.DeleteFunc(runs, func(r *Run) bool { return copies[r] })
}

func (r *Run) detail() int { return slices.Index([]Source{Row, Agentic, Serving, Native}, r.Source) }

func (r *Run) mayBeCopyOf(other *Run) bool {
	return r.sameDeployment(other) && (r.Start.IsZero() || other.Start.IsZero() || r.Start.Equal(other.Start))
}

func (r *Run) sameDeployment(other *Run) bool {
	return agree(r.Labels, other.Labels) && agree(r.Work, other.Work)
}

// agree reports whether a and b have the same value under every key that both have.
func agree(a, b map[string]string) bool {
	for key, value := range a {
		if other, ok := b[key]; ok && other != value {
			return false
		}
	}
	return true
}

// learnFrom adds what only another file of the same run says, such as a row's topology.
func (r *Run) learnFrom(other *Run) {
	if r.Labels["topology"] == "" || r.Source == Serving {
		r.GPUs, r.Labels = cmp.Or(r.GPUs, other.GPUs), overlay(other.Labels, r.Labels)
	}
	if r.Source != Native {
		r.Work = overlay(other.Work, r.Work)
	}
}

func overlay(below, above map[string]string) map[string]string {
	both := maps.Clone(below)
	maps.Copy(both, above)
	return both
}
