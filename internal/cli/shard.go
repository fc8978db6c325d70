package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func addShardFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	option.Bind(flags, &cfg.Shard, "shard", option.Kind[loadgen.Shard]{Name: "I/N", Parse: parseShard},
		"run part I (from 0) of N; 'auto' under Slurm, 'auto/N' in a Kubernetes Indexed Job")
	option.Bind(flags, &cfg.StartAt, "start-at", option.Kind[time.Time]{Name: "WHEN", Parse: parseInstant},
		"start measuring then, as RFC 3339 or Unix seconds")
}

func parseShard(text string) (loadgen.Shard, error) {
	index, count, counted := strings.Cut(text, "/")
	switch {
	case index == "auto" && counted:
		if index = os.Getenv("JOB_COMPLETION_INDEX"); index == "" {
			return loadgen.Shard{}, errors.New("JOB_COMPLETION_INDEX is not set: run this in a Kubernetes Job with completionMode: Indexed")
		}
	case index == "auto":
		if index, count = os.Getenv("SLURM_PROCID"), os.Getenv("SLURM_NTASKS"); index == "" || count == "" {
			return loadgen.Shard{}, errors.New("SLURM_PROCID and SLURM_NTASKS are not set: start this with srun, or give auto/N under Kubernetes")
		}
	}
	i, indexErr := strconv.Atoi(index)
	n, countErr := strconv.Atoi(count)
	if indexErr != nil || countErr != nil {
		return loadgen.Shard{}, errors.New("give a part and a total, such as 0/4")
	}
	if i < 0 || i >= n {
		return loadgen.Shard{}, fmt.Errorf("there is no shard %d of %d: shards are numbered from 0", i, n)
	}
	return loadgen.Shard{Index: i, Count: n}, nil
}

func parseInstant(text string) (time.Time, error) {
	if instant, err := time.Parse(time.RFC3339, text); err == nil {
		return instant, nil
	}
	// The bounds catch a delay, and milliseconds given for seconds.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 1e8 && seconds < 9e9 {
		return time.UnixMicro(int64(math.Round(seconds * 1e6))), nil
	}
	return time.Time{}, errors.New("give a time such as 2027-01-31T12:00:00Z, or Unix seconds such as $(($(date +%s) + 30))")
}
