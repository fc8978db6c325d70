package compare_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

func TestSpeculationIsShownAgainstABaseline(t *testing.T) {
	baseline := resultstest.Point{TP: 2, Concurrency: 8, Waves: resultstest.Steady(1)}.Result()
	mtp := resultstest.Point{TP: 2, Concurrency: 8, Waves: resultstest.Steady(0.5)}.Result()
	mtp.Server.Metrics.AcceptLength, mtp.Labels["spec_decoding"] = new(2.5), "mtp"
	c, err := compare.Results([]*loadgen.Result{baseline}, []*loadgen.Result{mtp}, compare.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if !c.Passed || !regexp.MustCompile(`acceptance length +none +2.500`).MatchString(c.Text()) || !strings.Contains(c.Markdown(), "| none → 2.500 |") {
		t.Errorf("got\n%s\n%s", c.Text(), c.Markdown())
	}
}
