package endtoend

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

var (
	link       = regexp.MustCompile(`(?:\]\(|(?:src|href)="|(?m:^\[[^]]+\]: ))([^)"\s]+)`)
	heading    = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	notInSlug  = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN_ -]`)
	codeSpan   = regexp.MustCompile("`[^`]*`")
	pageInCode = regexp.MustCompile(`[ "(](docs/[\w/-]+\.md)`)
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(prose(page), -1) {
		name := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func TestDocsLinksResolve(t *testing.T) {
	pages := projectFiles(t, ".md")
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(page), ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			if strings.Contains(file, ":") {
				continue
			}
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join(fixture.Root(t), target)); err != nil || !filepath.IsLocal(target) {
				t.Errorf("%s links to %s, which is not in the project", name, match[1])
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which has no such heading", name, match[1])
			}
		}
	}
	for name, source := range projectFiles(t, ".go") {
		for _, match := range pageInCode.FindAllStringSubmatch(source, -1) {
			if pages[match[1]] == "" {
				t.Errorf("%s names %s, which is gone", name, match[1])
			}
		}
	}
}

var (
	quotedOrComment = regexp.MustCompile(`'[^']*'|"[^"]*"|(?m:(?:^|\s)#.*)`)
	loadgenCommand  = regexp.MustCompile(`(?:^|[\s/(])loadgen((?: +[a-z]+\b)+)([^|;&()\n]*)`)
	flagName        = regexp.MustCompile(`\s(--[\w-]+)`)
)

// unknownUsage returns the commands and flags of loadgen in a script that are not among the known.
func unknownUsage(script string, known []string) (unknown []string) {
	script = quotedOrComment.ReplaceAllStringFunc(strings.ReplaceAll(script, "\\\n", " "), func(text string) string {
		if text[0] == '\'' || text[0] == '"' { // it may be a command of its own, as with --serve
			unknown = append(unknown, unknownUsage(text[1:len(text)-1], known)...)
		}
		return " "
	})
	for _, match := range loadgenCommand.FindAllStringSubmatch(script, -1) {
		words := strings.Fields(match[1])
		command := "loadgen " + words[0]
		if !slices.Contains(known, command) {
			unknown = append(unknown, command)
			continue
		}
		for _, word := range words[1:] {
			if slices.Contains(known, command+" "+word) {
				command += " " + word
			}
		}
		for _, flag := range flagName.FindAllStringSubmatch(match[2], -1) {
			if usage := command + " " + flag[1]; flag[1] != "--help" && !slices.Contains(known, usage) {
				unknown = append(unknown, usage)
			}
		}
	}
	return unknown
}

// This also covers the blocks that TestIntegrationPages cannot run.
func TestDocsUseOnlyFlagsThatExist(t *testing.T) {
	listed := strings.ReplaceAll(readFile(t, fixture.Root(t), "internal", "cli", "testdata", "flags.txt"), "\r", "")
	known := append(strings.Split(listed, "\n"), "loadgen help", "loadgen completion")

	const wrong = `srun loadgen sweep a.yaml --serve 'loadgen sim --fast' \
		--colour --serve "vllm serve --tp 8" | grep --count x # it's --fine
		go run ./cmd/loadgen walk && loadgen compat vllm --isl=1`
	want := []string{"loadgen sim --fast", "loadgen sweep --colour", "loadgen walk", "loadgen compat vllm --isl"}
	if got := unknownUsage(wrong, known); !slices.Equal(got, want) {
		t.Errorf("of the planted mistakes, found %q", got)
	}

	for name, page := range projectFiles(t, ".md") {
		for _, block := range codeBlocks(page) {
			if unknown := unknownUsage(block.text, known); block.isShell() && len(unknown) > 0 {
				t.Errorf("%s uses what does not exist: %q", name, unknown)
			}
		}
	}
}
