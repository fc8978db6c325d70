package compare_test

import (
	"fmt"
	"log"

	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

func ExamplePaths() {
	comparison, err := compare.Paths("testdata/old", "testdata/new", compare.Options{Threshold: 0.10})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("passed:", comparison.Passed)
	fmt.Println(comparison.Summary) // Text and Markdown have the whole table
	// Output:
	// passed: false
	// 1 of 1 point got slower by more than 10%
}
