package sweep_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// setUp returns the URL of a simulated server and an empty folder.
func setUp() (url, dir string, cleanUp func()) {
	server, err := loadgentest.Start(loadgentest.Options{Speed: math.Inf(1)})
	if err != nil {
		log.Fatal(err)
	}
	dir, err = os.MkdirTemp("", "sweep")
	if err != nil {
		log.Fatal(err)
	}
	return server.URL, dir, func() {
		server.Close()
		os.RemoveAll(dir)
	}
}

func ExampleRun() {
	url, dir, cleanUp := setUp()
	defer cleanUp()

	outcomes, err := sweep.Run(context.Background(), sweep.Config{
		Base:        loadgen.Config{URL: url},
		Shapes:      []sweep.Shape{{ISL: 128, OSL: 16}, {ISL: 512, OSL: 16}},
		Concurrency: []int{1, 4},
		Dir:         dir,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, point := range outcomes {
		fmt.Println(point.Name, point.Result.Completed)
	}
	// Output:
	// 128x16_conc1 10
	// 128x16_conc4 40
	// 512x16_conc1 10
	// 512x16_conc4 40
}

func ExampleSearch() {
	url, dir, cleanUp := setUp()
	defer cleanUp()

	answer, err := sweep.Search(context.Background(), sweep.Config{
		Base:        loadgen.Config{URL: url, Workload: loadgen.Synthetic{ISL: 128, OSL: 16}},
		SLO:         "p99_ttft<=1m",
		Concurrency: []int{1, 8},
		Dir:         dir,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("best concurrency:", *answer.Best)
	// Output: best concurrency: 8
}

// Points that no grid describes, each with a row for a dashboard saved beside its result.
func ExamplePoint() {
	url, dir, cleanUp := setUp()
	defer cleanUp()

	cfg := sweep.Config{Dir: dir}
	for _, api := range []loadgen.API{loadgen.Completions, loadgen.Chat} {
		cfg.Points = append(cfg.Points, sweep.Point{
			Name: string(api), Curve: "by API",
			Config: loadgen.Config{
				URL: url, API: api, Workload: loadgen.Synthetic{ISL: 128, OSL: 16}, Labels: map[string]string{"job": "nightly-17"},
			},
			IgnoreLabels: []string{"job"}, // another job may finish the sweep
			BeforeRun:    func(cfg *loadgen.Config, newServer bool) { cfg.ResetCache = !newServer },
			Aggregate: func(res *loadgen.Result) (any, error) {
				return map[string]int64{"tokens": res.OutputTokens}, nil
			},
		})
	}
	outcomes, err := sweep.Run(context.Background(), cfg)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Fprint(os.Stderr, sweep.Table(outcomes))
	row, _ := os.ReadFile(filepath.Join(dir, "agg_chat.json"))
	fmt.Printf("%s", row)
	// Output:
	// {
	//   "tokens": 160
	// }
}
