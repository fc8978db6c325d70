package report_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/goloadgen/go-loadgen/loadgen/report"
)

func ExampleWrite() {
	dir, err := os.MkdirTemp("", "report")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for _, name := range []string{"report.html", "points.csv"} {
		if err := report.Write(filepath.Join(dir, name), "testdata"); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println("wrote", name)
	}
	// Output:
	// wrote report.html
	// wrote points.csv
}
