// Gate sweeps two simulated servers, compares them and writes a report. It exits 1 if the new one is slower.
//
//	go run ./examples/gate                # the same speed, so it passes
//	go run ./examples/gate -new-itl 20ms  # a regression
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/report"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

const oldITL = 10 * time.Millisecond

func main() {
	dir := flag.String("dir", "results/gate", "the folder for the results and the report")
	newITL := flag.Duration("new-itl", oldITL, "the new server's time between tokens")
	flag.Parse()
	if err := gate(context.Background(), *dir, *newITL); err != nil {
		log.Fatal(err)
	}
}

func gate(ctx context.Context, dir string, newITL time.Duration) error {
	before, after := filepath.Join(dir, "old"), filepath.Join(dir, "new-"+newITL.String())
	if err := measure(ctx, before, oldITL); err != nil {
		return err
	}
	if err := measure(ctx, after, newITL); err != nil {
		return err
	}
	comparison, err := compare.Paths(before, after, compare.Options{Threshold: 0.25})
	if err != nil {
		return err
	}
	fmt.Print(comparison.Text())
	page := filepath.Join(dir, "report.html")
	if err := report.Write(page, before, after); err != nil {
		return err
	}
	fmt.Println("Report:", page)
	if !comparison.Passed {
		return errors.New(comparison.Summary)
	}
	return nil
}

// measure sweeps a simulated server into dir. Points that are already there are kept.
func measure(ctx context.Context, dir string, itl time.Duration) error {
	server, err := loadgentest.Start(loadgentest.Options{TTFT: 50 * time.Millisecond, ITL: itl})
	if err != nil {
		return err
	}
	defer server.Close()
	_, err = sweep.Run(ctx, sweep.Config{
		Base:        loadgen.Config{URL: server.URL},
		Shapes:      []sweep.Shape{{ISL: 256, OSL: 8}},
		Concurrency: []int{4, 16},
		Dir:         dir,
	})
	return err
}
