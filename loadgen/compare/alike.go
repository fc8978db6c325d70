package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// Mean lengths may differ by chance, within these shares.
const (
	leastLengthSlack = 0.05
	mostLengthSlack  = 0.15
	// nominalSlack applies between a length that was asked for and one that came out.
	nominalSlack = 0.25
)

// unlike returns the ways in which two groups are known to have done different work.
func unlike(old, current group) (differences []difference) {
	a, b := old[0], current[0]
	complete := a.Source == saved.Native && b.Source == saved.Native
	for _, name := range saved.Varying([]map[string]string{a.Work, b.Work}) {
		if a.Work[name] != "" && b.Work[name] != "" && secret.Alike(a.Work[name], b.Work[name]) {
			continue // only one of the runs hid it
		}
		if complete || a.Work[name] != "" && b.Work[name] != "" {
			differences = append(differences, difference{name, cmp.Or(a.Work[name], "unset"), cmp.Or(b.Work[name], "unset")})
		}
	}
	for _, side := range []struct {
		name, setting string
		of            func(*saved.Run) saved.Length
	}{
		{"actual input length", "isl", func(r *saved.Run) saved.Length { return r.Input }},
		{"actual output length", "osl", func(r *saved.Run) saved.Length { return r.Output }},
	} {
		if slices.ContainsFunc(differences, func(d difference) bool { return d.Name == side.setting }) {
			continue
		}
		before, after := meanLength(old.valid(), side.of, side.setting), meanLength(current.valid(), side.of, side.setting)
		if before.differsFrom(after) {
			differences = append(differences, difference{side.name, fmt.Sprintf("%.1f", before.mean), fmt.Sprintf("%.1f", after.mean)})
		}
	}
	return differences
}

// A length is a group's mean tokens per request. Zero is unknown.
type length struct {
	mean, stdErr float64
	nominal      bool // the files give only what was asked for
}

func meanLength(g group, of func(*saved.Run) saved.Length, setting string) (l length) {
	for _, r := range g {
		actual := of(r)
		if actual.Mean == 0 {
			asked, _ := strconv.Atoi(r.Work[setting]) // or 0, for unknown
			return length{mean: float64(asked), nominal: true}
		}
		l.mean += actual.Mean / float64(len(g))
		// Repeats may draw the same lengths, so more of them do not shrink the error.
		l.stdErr = max(l.stdErr, actual.StdDev/math.Sqrt(float64(max(r.Completed, 1))))
	}
	return l
}

func (l length) differsFrom(other length) bool {
	if l.mean == 0 || other.mean == 0 {
		return false
	}
	const sigmas = 4
	longer := max(l.mean, other.mean)
	slack := min(max(sigmas*math.Hypot(l.stdErr, other.stdErr)/longer, leastLengthSlack), mostLengthSlack)
	if l.nominal || other.nominal {
		slack = nominalSlack
	}
	return math.Abs(l.mean-other.mean) > slack*longer
}

// changedLabels returns the labels that both runs of a pair have, with different values.
func changedLabels(points []*point) []difference {
	changed, seen := []difference{}, map[difference]bool{}
	for _, p := range points {
		old, current := p.before[0].Labels, p.after[0].Labels
		for _, name := range saved.Varying([]map[string]string{old, current}) {
			d := difference{name, old[name], current[name]}
			if d.Old != "" && d.New != "" && !seen[d] && !slices.Contains([]string{"fingerprint", "salt", "repeat"}, name) {
				changed, seen[d] = append(changed, d), true
			}
		}
	}
	return changed
}
