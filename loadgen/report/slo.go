package report

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// What an SLO says of a run. One that had none, or says nothing of it, has no verdict.
const (
	meets  = "meets"
	misses = "misses"
)

// A judgement is a run's verdict. A search asks more of a point than its clauses do, so the verdict
// on one of its points is the search's own.
type judgement struct {
	verdict string
	unclear bool         // the search found the run too short to be sure
	search  gjson.Result // the search.json that lists the run, if any
}

// judge gives each point of a search the clauses of that search, and returns every run's verdict.
func judge(runs []*saved.Run) map[*saved.Run]judgement {
	const mostBytes = 1 << 20
	all := map[*saved.Run]judgement{}
	for _, folder := range saved.GroupBy(runs, func(r *saved.Run) string { return filepath.Dir(r.Path) }) {
		data, _ := files.Read(filepath.Join(filepath.Dir(folder[0].Path), "search.json"), mostBytes) // most folders have none
		search := gjson.ParseBytes(data)
		trials := map[string]gjson.Result{}
		for _, trial := range search.Get("points").Array() {
			trials[trial.Get("file").Str] = trial
		}
		for _, r := range folder {
			trial := trials[filepath.Base(r.Path)]
			if search.Exists() && !trial.Exists() { // these are an earlier search's, for its own peak and SLO
				maps.DeleteFunc(r.Figures, func(name string, _ float64) bool {
					return name == "replicas" || name == "gpus_needed" || name == "peak"
				})
			}
			switch {
			case trial.Exists():
				r.Check(search.Get("objective").Str)
				all[r] = judgement{verdictOf(trial.Get("meets").Bool()), trial.Get("unclear").Bool(), search}
			case len(r.SLO) == 0 || !r.Valid() && r.Failed == 0: // such as an interrupted run
			default:
				all[r] = judgement{verdict: verdictOf(r.Valid() && !slices.ContainsFunc(r.SLO, func(c loadgen.Clause) bool { return !c.Held }))}
			}
		}
	}
	return all
}

func verdictOf(met bool) string {
	if met {
		return meets
	}
	return misses
}

// tooLight reports whether a run missed only clauses that more load may meet.
func tooLight(r *saved.Run) bool {
	missed := slices.DeleteFunc(slices.Clone(r.SLO), func(c loadgen.Clause) bool { return c.Held })
	return r.Valid() && len(missed) > 0 && !slices.ContainsFunc(missed, func(c loadgen.Clause) bool { return !saved.NeedsLoad(c) })
}
