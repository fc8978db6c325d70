package traffic_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// fitAndLoad fits a log, and reads the printed file back.
func fitAndLoad(t *testing.T, path string) (*traffic.Fitted, traffic.File) {
	t.Helper()
	fitted, err := traffic.Fit(t.Context(), replay.Source{Path: path})
	if err != nil {
		t.Fatal(err)
	}
	file, err := traffic.Load(fixture.Save(t, t.TempDir(), "traffic.yaml", fitted.String()), traffic.Class{})
	if err != nil {
		t.Fatal(err)
	}
	return fitted, file
}

func within(share, got, want float64) bool { return math.Abs(got/want-1) <= share }

func TestFitFindsWhatMadeALog(t *testing.T) {
	random, log := rand.New(rand.NewPCG(1, 1)), new(strings.Builder)
	log.WriteString("time_ms,session_id,model,prompt_tokens,completion_tokens,Elapsed time\n")
	// Poisson arrivals, at 5 a second and then at 15. A quarter are conversations of three turns.
	for at, n := 0.0, 0; at < 1000; n++ {
		at += random.ExpFloat64() / (5 + 10*math.Floor(at/500))
		if n%4 > 0 {
			fmt.Fprintf(log, "%.0f,,secret-rag,%d,200,1\n", 1000*at, 4000+random.IntN(4000))
			continue
		}
		for turn, in := 0, 1000+random.IntN(100); turn < 3; turn, in = turn+1, in+100+random.IntN(100) {
			fmt.Fprintf(log, "%.0f,secret-%d,secret-chat,%d,50,2\n", 1000*(at+7*float64(turn)), n, in)
		}
	}
	fitted, file := fitAndLoad(t, fixture.Save(t, t.TempDir(), "secret.csv", log.String()))
	chat := file.Classes[slices.IndexFunc(file.Classes, func(c traffic.Class) bool { return c.Turns.String() != "" })]
	if len(file.Classes) != 2 || chat.Share != 25 || chat.Turns.String() != "3" || chat.Think.Quantile(0.5) != 5*time.Second {
		t.Errorf("the classes are not the log's:\n%s", fitted)
	}
	if early, late := file.Stages[3].Rate, file.Stages[len(file.Stages)-3].Rate; !within(0.3, early, 5) || !within(0.3, late, 15) || !within(0.15, file.Burstiness, 1) {
		t.Errorf("rates of %v and %v, burstiness %v", early, late, file.Burstiness)
	}
	if strings.Contains(fitted.String(), "secret") || len(fitted.Warnings) > 0 {
		t.Errorf("warnings %v, and the file\n%s", fitted.Warnings, fitted)
	}
}

func TestFitNeedsTimes(t *testing.T) {
	path := fixture.Save(t, t.TempDir(), "trace.jsonl", `{"input_length":1,"output_length":1}`)
	if _, err := traffic.Fit(t.Context(), replay.Source{Path: path}); err == nil || !strings.Contains(err.Error(), "timestamps") {
		t.Errorf("got %v", err)
	}
}
