package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// workloadFlags say what a point sends.
type workloadFlags struct {
	isl, osl int
}

func (w *workloadFlags) addFlags(flags *pflag.FlagSet) {
	w.isl, w.osl = 1024, 1024
	bind(flags, &w.isl, "isl", aCount, "input tokens; 8k is 8192")
	bind(flags, &w.osl, "osl", aCount, "output tokens")
}

// workload returns what the flags ask for. The model's name is known only in Prepare.
func (w *workloadFlags) workload(*cobra.Command, loadgen.Config) (loadgen.Workload, error) {
	return nil, errors.New("there is no workload yet")
}
