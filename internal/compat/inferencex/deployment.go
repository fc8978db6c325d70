package inferencex

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

// Deployments groups the jobs that one running server could serve: those that differ only
// in their lengths and their concurrency.
func Deployments(jobs []Job) [][]Job {
	return saved.GroupBy(jobs, func(job Job) string {
		job.Shape = Shape{}
		return job.Fingerprint()
	})
}

// Pick returns the plainest flags that narrow jobs down to one of their deployments.
func Pick(jobs, deployment []Job) string {
	first := deployment[0]
	var key string
	if slices.ContainsFunc(jobs, func(j Job) bool { return j.Key != first.Key }) {
		key = "--key " + first.Key + " "
	}
	own := slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool { return j.Key != first.Key })
	for _, try := range []struct {
		flags  string
		filter Filter
	}{
		{"", Filter{}},
		{fmt.Sprint("--tp ", first.tensorSizes()[0]), Filter{TP: first.tensorSizes()[:1]}},
		{"--topology " + first.Topology(), Filter{Topologies: []string{first.Topology()}}},
	} {
		if kept, _ := try.filter.Apply(own); len(Deployments(kept)) == 1 {
			return strings.TrimSpace(key + try.flags)
		}
	}
	return key + "--recipe " + strings.Join(distinct(deployment, func(j Job) string { return j.Fingerprint()[:16] }), ",")
}

// numberVariants tells apart the rows of a config that have the same work, topology and
// concurrency, and differ only in such things as their workers' settings.
func numberVariants(rows []row) []row {
	type slot struct {
		curve string
		conc  int
	}
	next := map[slot]int{}
	for i := range rows {
		job := &rows[i].job
		curve := job.Work() + job.Topology()
		for _, conc := range job.Conc {
			job.Variant = max(job.Variant, next[slot{curve, conc}])
		}
		for _, conc := range job.Conc {
			next[slot{curve, conc}] = job.Variant + 1
		}
	}
	return rows
}
