package traffic_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func ExampleMix() {
	server, err := loadgentest.Start(loadgentest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	passages, _ := traffic.Parse[int]("uniform(1k, 4k)")
	mix := traffic.Mix{
		{Name: "chat", Share: 75, API: loadgen.Chat, SystemLen: 500, ISL: traffic.Fixed(50), OSL: traffic.Fixed(16),
			Turns: traffic.Fixed(3), Think: traffic.Fixed(10 * time.Millisecond), SLO: "p99_ttft<=1m"},
		{Name: "rag", Share: 25, ISL: passages, OSL: traffic.Fixed(16)},
	}
	res, err := loadgen.Run(context.Background(), loadgen.Config{URL: server.URL, Workload: mix, Concurrency: 32, Requests: 256})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, name := range res.GroupNames("class") {
		fmt.Println(name, res.Groups["class"][name].Completed, "requests")
	}
	// Output:
	// chat 576 requests
	// rag 64 requests
}

func ExampleLoad() {
	file, err := traffic.Load("../../examples/traffic/rag-and-chat.yaml", traffic.Class{})
	if err != nil {
		log.Fatal(err)
	}
	cfg := loadgen.Config{URL: "http://127.0.0.1:8000"}
	if err := file.Apply(&cfg); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(file.Classes), "classes and", len(cfg.Stages), "stages") // cfg is ready for loadgen.Run
	// Output: 2 classes and 2 stages
}
