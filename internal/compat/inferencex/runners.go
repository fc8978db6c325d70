package inferencex

import (
	"fmt"
	"math/big"
)

// maxDRAMMiB is 3 TB, the most that InferenceX counts of a node's memory.
const maxDRAMMiB = 2_861_022

// runners is what runners.yaml says of each label's nodes.
type runners struct {
	file     string // "" when there is none
	hardware map[string]hardware
}

type hardware struct{ dramMiB, gpus int }

func parseRunners(file string, text []byte) (runners, Problems) {
	r := &reader{file: file}
	root, _ := r.parse(text)
	top := value{r, "a runners file", root}.mapping()
	labels := top.required("labels").mapping()
	for _, label := range labels.keys {
		each(labels.required(label.Value).filledList(), value.text)
	}
	nodes := top.defaulted("hardware").mapping()
	known := runners{file, map[string]hardware{}}
	for _, label := range nodes.keys {
		m := nodes.required(label.Value).mapping()
		known.hardware[label.Value] = hardware{
			dramMiB: m.required("available-cpu-dram-mib").number(1, 1<<30),
			gpus:    m.required("gpus-per-node").count(),
		}
		m.refuseOthers()
	}
	clusters := top.defaulted("clusters").mapping()
	for _, id := range clusters.keys {
		m := clusters.required(id.Value).mapping() // its other fields are for the scheduler
		known.hardware["cluster:"+id.Value] = hardware{
			dramMiB: m.optional("available-cpu-dram-mib").number(1, 1<<30),
			gpus:    m.required("gpus-per-node").count(),
		}
	}
	top.refuseOthers()
	return known, r.problems.inLineOrder()
}

// dramGB returns the memory that a row's server may offload to: the share of a node's
// that matches its share of the node's GPUs.
func (rs runners) dramGB(r row) (int, error) {
	if r.job.KVOffloading != "dram" || r.utilization == nil {
		return 0, nil
	}
	node := rs.hardware[r.job.Runner]
	if rs.file == "" {
		return 0, fmt.Errorf("DRAM offload needs the hardware of runner %q; give InferenceX's runners.yaml with --runners", r.job.Runner)
	} else if node.dramMiB == 0 {
		return 0, fmt.Errorf("DRAM offload needs the hardware of runner %q; give its available-cpu-dram-mib in %s", r.job.Runner, rs.file)
	}
	gpus, err := node.occupiedBy(r.job)
	if err != nil {
		return 0, err
	}
	gb := big.NewRat(int64(min(node.dramMiB, maxDRAMMiB))<<20, 1e9)
	gb.Mul(gb, r.utilization).Mul(gb, big.NewRat(int64(gpus), int64(node.gpus)))
	return int(new(big.Int).Quo(gb.Num(), gb.Denom()).Int64()), nil
}

// occupiedBy returns how many of the node's GPUs one offloading replica has.
func (node hardware) occupiedBy(job Job) (int, error) {
	if !job.Multinode() {
		if job.GPUs() > node.gpus {
			return 0, fmt.Errorf("this row needs %d GPUs, but a node of %q has %d", job.GPUs(), job.Runner, node.gpus)
		}
		return job.GPUs(), nil
	}
	gpus := job.Prefill.replicaGPUs()
	if max(gpus, node.gpus)%min(gpus, node.gpus) != 0 {
		return 0, fmt.Errorf("prefill workers of %d GPUs do not fill nodes of %d GPUs evenly", gpus, node.gpus)
	}
	return min(gpus, node.gpus), nil
}
