package power

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A node gives its page at so many seconds, or "" for a failure.
type node func(second int) string

func dcgm(host string, gpu, second int) string {
	labels := fmt.Sprintf(`gpu="%d",UUID="GPU-%s%[1]d",Hostname="%[2]s",pod="p%[3]d"`, gpu, host, second/4)
	return fmt.Sprintf("DCGM_FI_DEV_POWER_USAGE{%s} 300\nDCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{%[1]s} %d\n", labels, 300_000*(second+1))
}

func TestExporters(t *testing.T) {
	healthy := func(s int) string { return dcgm("a", 0, s) + dcgm("a", 1, s) }
	until := func(end int, then node) node {
		return func(s int) string {
			if s < end {
				return healthy(s)
			}
			return then(s)
		}
	}
	down := func(int) string { return "" }
	for name, c := range map[string]struct {
		nodes   []node
		seconds int
		watts   float64
		reason  string
	}{
		"DCGM":           {nodes: []node{healthy}, watts: 600},
		"two nodes":      {nodes: []node{healthy, func(s int) string { return dcgm("b", 0, s) }}, watts: 900},
		"one node twice": {nodes: []node{healthy, healthy}, watts: 600},
		"MIG": {watts: 300, nodes: []node{func(s int) string {
			return dcgm("a", 0, s) + strings.ReplaceAll(dcgm("a", 0, s), "pod=", "GPU_I_ID=")
		}}},
		"AMD in partitions": {watts: 750, nodes: []node{func(s int) string {
			return fmt.Sprintf(`amd_gpu_package_power{gpu_id="0",gpu_partition_id="0"} 0
amd_gpu_average_package_power{gpu_id="0",gpu_partition_id="0"} 750
amd_gpu_power_usage{gpu_id="0",gpu_partition_id="0"} 740
amd_gpu_energy_consumed{gpu_id="0",gpu_partition_id="0"} %d
amd_gpu_package_power{gpu_id="1",gpu_partition_id="1"} 0`, s+1)
		}}},
		"no counters": {watts: 450, nodes: []node{func(s int) string {
			return fmt.Sprintf("gpu_power_usage{gpu_id=\"0\"} 100\ngpu_power_usage{gpu_id=\"1\"} %d", 300+s%2*100)
		}}},
		"one lost page": {watts: 600, nodes: []node{func(s int) string { return strings.Repeat(healthy(s), min(1, (s-5)*(s-5))) }}},

		"slow refresh":            {nodes: []node{func(s int) string { return healthy(s / 30) }}, reason: "stale_power_samples"},
		"slow refresh, short run": {nodes: []node{func(s int) string { return healthy(s / 30) }}, seconds: 1, reason: "stale_power_samples"},
		"one GPU freezes":         {nodes: []node{func(s int) string { return dcgm("a", 0, s) + dcgm("a", 1, min(s, 4)) }}, reason: "stale_power_samples"},
		"a GPU goes":              {nodes: []node{until(5, func(s int) string { return dcgm("a", 0, s) })}, reason: "benchmark_window_not_bracketed"},
		"a GPU shows 0":           {nodes: []node{func(s int) string { return healthy(s) + `DCGM_FI_DEV_POWER_USAGE{gpu="2"} 0` }}, reason: "exporter_failed"},
		"it dies":                 {nodes: []node{until(5, down)}, reason: "exporter_failed"},
		"one node is down":        {nodes: []node{healthy, down}, reason: "exporter_failed"},
		"another page":            {nodes: []node{func(int) string { return "up 1\n" }}, reason: "exporter_failed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var pages []Page
				start := time.Now()
				for _, node := range c.nodes {
					pages = append(pages, Page{"node", func(context.Context) ([]byte, error) {
						if page := node(int(time.Since(start).Seconds())); page != "" {
							return []byte(page), nil
						}
						return nil, errors.New("refused")
					}})
				}
				x := Poll(t.Context(), pages)
				Await(t.Context(), time.Second, x.Ready)
				window := Window{Start: Unix(time.Now())}
				if c.seconds == 0 {
					c.seconds = 10
				}
				time.Sleep(time.Duration(c.seconds) * time.Second)
				window.End = Unix(time.Now())
				r := x.Read(t.Context(), window)
				watts := r.Joules(window, 0) / float64(c.seconds)
				if reason := append(r.Reasons, "")[0]; reason != c.reason || reason == "" && math.Abs(watts-c.watts) > 1e-3 {
					t.Errorf("got %v W and %q %q, want %v W or %q", watts, r.Reasons, r.Notes, c.watts, c.reason)
				}
			})
		})
	}
}
