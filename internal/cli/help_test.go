package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// withChildren returns a command and all those under it.
func withChildren(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, withChildren(child)...)
	}
	return all
}

func TestHelpShowsEveryFlagOnceUnderATopic(t *testing.T) {
	for _, cmd := range withChildren(newRootCommand()) {
		var help bytes.Buffer
		if status := execute(t.Context(), append(strings.Fields(cmd.CommandPath())[1:], "--help"), &help, &help); status != exitOK {
			t.Fatalf("%s --help: %s", cmd.CommandPath(), &help)
		}
		grouped, _, found := strings.Cut(help.String(), "\n"+otherTopic+":\n")
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			shown := regexp.MustCompile(`(?m)^  (-\w, |    )--`+f.Name+` `).FindAllString(grouped, -1)
			if !f.Hidden && f.Name != "help" && (!found || len(shown) != 1) {
				t.Errorf("%s --%s is under %d topics: add it to one in help.go", cmd.CommandPath(), f.Name, len(shown))
			}
		})
	}
}

func TestFlagPagesAreCurrent(t *testing.T) {
	const notice = "<!-- Generated from the commands by: go test ./internal/cli -run Flag -update -->\n\n"
	dir, root := filepath.Join(fixture.Root(t), "docs", "reference", "commands"), newRootCommand()
	index := fmt.Sprintf("# Commands\n\n%s\n\n| Command | Purpose |\n|---|---|\n", escapeMarkdown(root.Long))
	pages := map[string]string{}
	for _, cmd := range root.Commands() {
		index += fmt.Sprintf("| [%s](%[1]s.md) | %s |\n", cmd.Name(), cmd.Short)
		pages[cmd.Name()+".md"] = describeCommand(cmd, "#")
	}
	pages["README.md"] = index

	for name, page := range pages {
		page = notice + strings.TrimSpace(page) + "\n"
		if *update {
			fixture.Save(t, dir, name, page)
		} else if saved, _ := os.ReadFile(filepath.Join(dir, name)); strings.ReplaceAll(string(saved), "\r", "") != page {
			t.Errorf("docs/reference/commands/%s is stale: run go test ./internal/cli -run Flag -update", name)
		}
	}
}

// describeCommand returns a command's help as Markdown, under a heading of the given level.
func describeCommand(cmd *cobra.Command, level string) string {
	page := fmt.Sprintf("%s %s\n\n%s\n\n", level, cmd.CommandPath(), escapeMarkdown(cmp.Or(cmd.Long, cmd.Short+".")))
	if !cmd.HasSubCommands() {
		page += fmt.Sprintf("Usage: `%s`\n\n", cmd.UseLine())
	}
	if cmd.Example != "" {
		page += fmt.Sprintf("```sh%s\n```\n\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	for _, group := range groupFlags(cmd) {
		page += fmt.Sprintf("%s# %s\n\n| Flag | Meaning |\n|---|---|\n", level, group.title)
		for line := range strings.Lines(group.flags.FlagUsages()) {
			flag, meaning, _ := strings.Cut(strings.TrimSpace(line), "   ")
			page += fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(flag, "|", `\|`), escapeMarkdown(strings.TrimSpace(meaning)))
		}
		page += "\n"
	}
	for _, child := range cmd.Commands() {
		page += describeCommand(child, level+"#")
	}
	return page
}

var escapeMarkdown = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "$", `\$`).Replace
