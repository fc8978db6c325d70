package sweep

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
)

// A Layout turns points into batches.
type Layout struct {
	Repeat int // how many times to measure each point; 0 means once
	// Machine stands in a config's result names. Empty means the job's runner.
	Machine string
	// ReuseServer starts one server for all the points of a deployment, sized for the largest.
	ReuseServer bool
}

// A Maker returns the Config and the Work of a point that has no config.
type Maker func(shape inferencex.Shape, concurrency int) Point

// plain names the point of a shape at a concurrency. The zero shape is a dataset's.
func plain(newPoint Maker, shape inferencex.Shape, concurrency int) Point {
	p := newPoint(shape, concurrency)
	if p.Curve = shape.Label(); shape.ISL == 0 {
		p.Curve = "dataset"
	}
	p.Name = fmt.Sprintf("%s_conc%d", p.Curve, concurrency)
	return p
}

// plainEnv returns the variables for the server of points that have no config.
func plainEnv(model string, shape inferencex.Shape, concurrency int) []string {
	env := []string{"CONC=" + strconv.Itoa(concurrency)}
	if shape.ISL > 0 {
		length := inferencex.Job{Shape: shape}.MaxModelLen()
		env = append(env, "ISL="+strconv.Itoa(shape.ISL), "OSL="+strconv.Itoa(shape.OSL), "MAX_MODEL_LEN="+strconv.Itoa(length))
	}
	if model != "" {
		env = append(env, "MODEL="+model)
	}
	return env
}

// Grid returns the batches for every shape at every concurrency.
func (l Layout) Grid(shapes []inferencex.Shape, concurrencies []int, newPoint Maker) []Batch {
	var batches []Batch
	var largest inferencex.Shape
	for _, shape := range shapes {
		largest = cover(largest, shape)
		for _, conc := range concurrencies {
			p := plain(newPoint, shape, conc)
			batches = append(batches, Batch{plainEnv(p.Config.Model, shape, conc), []Point{p}})
		}
	}
	if l.ReuseServer {
		all := Batch{Env: plainEnv(batches[0].Points[0].Config.Model, largest, slices.Max(concurrencies))}
		for _, batch := range batches {
			all.Points = append(all.Points, batch.Points...)
		}
		batches = []Batch{all}
	}
	return l.finish(batches)
}

func cover(a, b inferencex.Shape) inferencex.Shape {
	return inferencex.Shape{ISL: max(a.ISL, b.ISL), OSL: max(a.OSL, b.OSL)}
}

// Jobs returns the batches for InferenceX jobs. newPoint is given a job with one
// concurrency, and returns its Config and Work; Jobs adds its name and its labels.
func (l Layout) Jobs(jobs []inferencex.Job, newPoint func(inferencex.Job) Point) []Batch {
	groups := slices.Collect(slices.Chunk(jobs, 1))
	if l.ReuseServer {
		groups = inferencex.Deployments(jobs)
	}
	batches := make([]Batch, len(groups))
	for i, group := range groups {
		server := group[0].At()
		for _, job := range group {
			server.Shape, server.Conc = cover(server.Shape, job.Shape), append(server.Conc, job.Conc...)
			for _, conc := range job.Conc {
				batches[i].Points = append(batches[i].Points, l.dress(newPoint(job.At(conc)), job.At(conc)))
			}
		}
		if !server.Multinode() {
			server = server.At(slices.Max(server.Conc))
		}
		cfg := batches[i].Points[0].Config
		batches[i].Env = append(server.Env(l.machine(server)), "MODEL="+cfg.Model)
		if server.Scenario == inferencex.Agentic {
			batches[i].Env = append(batches[i].Env, fmt.Sprintf("DURATION=%.0f", cfg.Duration.Seconds()))
		}
	}
	return l.finish(batches)
}

func (l Layout) machine(job inferencex.Job) string {
	if l.Machine != "" {
		return l.Machine
	}
	return strings.TrimPrefix(job.Runner, "cluster:")
}

func (l Layout) dress(p Point, job inferencex.Job) Point {
	p.Job, p.Name = &job, job.ResultName(job.Conc[0], l.machine(job))
	p.Curve = job.Key + " " + job.Work() + " " + job.Topology()
	labels := map[string]string{
		"config": job.Key, "topology": job.Topology(), "hardware": job.Runner, "framework": job.Framework,
		"precision": job.Precision, "image": job.Image, "machine": l.machine(job), "fingerprint": job.Fingerprint(),
	}
	if job.Variant > 0 {
		labels["variant"] = strconv.Itoa(job.Variant + 1)
		p.Curve += " variant " + labels["variant"]
	}
	maps.Copy(labels, p.Config.Labels)
	p.Config.Labels, p.Config.GPUs = labels, job.GPUs()
	return p
}

// finish drops points that are there twice, and adds the repeats. A batch runs all of its
// points before it repeats any, so that a slow spell does not fall on one point's repeats.
func (l Layout) finish(batches []Batch) []Batch {
	seen := map[string]bool{}
	for i, batch := range batches {
		firsts := slices.DeleteFunc(batch.Points, func(p Point) bool {
			again := seen[p.Name]
			seen[p.Name] = true
			return again
		})
		batches[i].Points = slices.Clone(firsts)
		for repeat := 2; repeat <= l.Repeat; repeat++ {
			for _, p := range firsts {
				batches[i].Points = append(batches[i].Points, p.repeated(repeat))
			}
		}
	}
	return batches
}

func (p Point) repeated(repeat int) Point {
	labels := map[string]string{"repeat": strconv.Itoa(repeat)}
	maps.Copy(labels, p.Config.Labels)
	p.Name, p.Repeat, p.Config.Labels = fmt.Sprintf("%s_rep%d", p.Name, repeat), repeat, labels
	return p
}
