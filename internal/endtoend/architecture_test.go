package endtoend

import (
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

const packagePrefix = "github.com/goloadgen/go-loadgen/"

// under reports whether a package is one of the roots, or lies below one.
func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

// listPackages returns, for each of the module's packages, the list of that name from go list.
func listPackages(t *testing.T, field string) map[string][]string {
	packages := map[string][]string{}
	listing := run(t, fixture.Root(t), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")
	for line := range strings.Lines(strings.ReplaceAll(listing, packagePrefix, "")) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func TestImportsFollowTheArchitecture(t *testing.T) {
	imports, dependencies := listPackages(t, "Imports"), listPackages(t, "Deps")
	// None of these is a part of the engine.
	commandMayUse := []string{
		"internal/cli", "internal/compat", "internal/sim", "internal/files", "internal/text", "internal/system",
	}
	for _, rule := range []struct {
		text    string
		graph   map[string][]string
		applies func(from string) bool
		forbids func(to string) bool
	}{
		{
			"the command reaches the engine only through public packages", imports,
			func(from string) bool { return under(from, "internal/cli", "cmd") },
			func(to string) bool { return under(to, "internal") && !under(to, commandMayUse...) },
		},
		{
			"only the command imports compat", imports,
			func(from string) bool { return from != "internal/cli" && !under(from, "internal/compat") },
			func(to string) bool { return under(to, "internal/compat") },
		},
		{
			"wire knows no JSON", imports,
			func(from string) bool { return from == "internal/wire" },
			func(to string) bool { return strings.Contains(to, "json") || to == "internal/protocol" },
		},
		{
			"the library does without the command and its packages", dependencies,
			func(from string) bool { return under(from, "loadgen", "metrics", "tokenizer") },
			func(to string) bool { return under(to, "internal/cli", "github.com/spf13", "golang.org/x/term") },
		},
		{
			"examples use only public packages", imports,
			func(from string) bool { return under(from, "examples") },
			func(to string) bool { return under(to, "internal") },
		},
	} {
		checked := 0
		for from, all := range rule.graph {
			if !rule.applies(from) {
				continue
			}
			checked++
			if at := slices.IndexFunc(all, rule.forbids); at >= 0 {
				t.Errorf("%s, but %s imports %s", rule.text, from, all[at])
			}
		}
		if checked == 0 {
			t.Errorf("no package is held to the rule that %s", rule.text)
		}
	}
}
