package compare

import (
	"fmt"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A point is a workload, load and topology that has valid runs in both sets.
type point struct {
	Name       string       `json:"name"`
	OldFiles   []string     `json:"old_files"`
	NewFiles   []string     `json:"new_files"`
	Unlike     []difference `json:"unlike,omitempty"`
	Changes    []*change    `json:"changes"`
	Acceptance acceptance   `json:"accept_length,omitzero"`
	// Shortfalls are faults of the new runs that no figure shows. Each fails the comparison.
	Shortfalls []string `json:"shortfalls,omitempty"`
	// Diagnosis has the causes that the new runs have and the old ones lack, if the point got worse.
	Diagnosis []loadgen.Diagnosis `json:"diagnosis,omitempty"`
	// Groups are the point's classes, stages, URLs and turns. Kind and Group name one of those.
	Groups []*point `json:"groups,omitempty"`
	Kind   string   `json:"kind,omitzero"`
	Group  string   `json:"group,omitzero"`

	whole         *point // of a group
	before, after group
	// frozen maps each run that froze to the steadiest other run of the point.
	frozen map[*saved.Run]*saved.Run
}

// A change is what happened to one figure of a point.
type change struct {
	Figure string `json:"figure"`
	// Old and New are geometric means over the runs.
	Old float64 `json:"old"`
	New float64 `json:"new"`
	// OldWithFreeze is the old figure as measured, where a freeze in it would have hidden a loss.
	// Old is then an estimate without that freeze.
	OldWithFreeze float64 `json:"old_with_freeze,omitzero"`
	// Change is New/Old - 1, and Low and High are the ends of its interval.
	Change float64 `json:"change"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	// P is the p-value for no change, corrected for the number of comparisons.
	P       float64 `json:"p"`
	Basis   basis   `json:"basis"`
	Verdict verdict `json:"verdict"`

	metric metric
	noise  variance // of log(New/Old)
}

// A basis is where an interval's width comes from.
type basis string

// The bases, from the best to the worst.
const (
	fromRepeats  basis = "repeats"  // the variation between runs
	fromTimeline basis = "timeline" // the variation within runs
	assumed      basis = "assumed"  // nothing in the files measures it
)

// A verdict is the reading of a change.
type verdict string

// Only regression fails a comparison.
const (
	regression verdict = "regression" // for the worse, clear of the noise and beyond the threshold
	worse      verdict = "worse"      // clear of the noise, but within the threshold
	better     verdict = "better"
	unclear    verdict = "unclear" // the interval includes no change
)

// A difference is a setting or a label that is not the same in the two sets.
type difference struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

func (d difference) String() string { return fmt.Sprintf("%s: %s → %s", d.Name, d.Old, d.New) }

// An invalidRun is a result whose figures were left out.
type invalidRun struct {
	File    string   `json:"file"`
	Reasons []string `json:"reasons"`
}

func (r invalidRun) String() string { return r.File + ": " + strings.Join(r.Reasons, "; ") }
