package cli

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestRepeatedGoodputKeepsEveryLimitAndTheStricterOfTwo(t *testing.T) {
	var cfg loadgen.Config
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	addVerdictFlags(flags, &cfg)
	err := flags.Parse([]string{"--goodput=ttft:1s,tpot:3s", "--goodput=ttft:5s,tpot:2s", "--goodput=e2el:9s"})
	want := loadgen.Limits{TTFT: time.Second, TPOT: 2 * time.Second, E2EL: 9 * time.Second}
	if err != nil || cfg.Goodput != want {
		t.Errorf("got %v and error %v, want %v", cfg.Goodput, err, want)
	}
}
