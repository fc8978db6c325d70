package endtoend

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// run returns what a program printed, and fails the test if the program does.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// install builds the repository's programs, and puts them first on the PATH.
func install(t *testing.T, packages ...string) {
	t.Helper()
	bin := t.TempDir()
	t.Setenv("CGO_ENABLED", "0") // or the race tests, which set it, would compile everything again
	run(t, fixture.Root(t), "go", append([]string{"build", "-o", bin}, packages...)...)
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func readFile(t *testing.T, elem ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readResult(t *testing.T, elem ...string) *loadgen.Result {
	t.Helper()
	res := new(loadgen.Result)
	if err := json.Unmarshal([]byte(readFile(t, elem...)), res); err != nil {
		t.Fatal(err)
	}
	return res
}
