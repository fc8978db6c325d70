//go:build linux

// Referee is an independent yardstick for load generators (Linux only).
//
//	referee serve   streams paced tokens and records when each one really left
//	referee floor   reads streams and parses nothing: the least any client can cost
//
// It shares no code with loadgen. docs/performance.md describes the method.
package main

import (
	"fmt"
	"os"
)

func main() {
	commands := map[string]func([]string) error{"serve": serve, "floor": floor}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: referee serve|floor [flags]")
		os.Exit(2)
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "referee:", err)
		os.Exit(1)
	}
}
