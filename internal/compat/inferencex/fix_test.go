package inferencex

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestFix(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("there is no git")
	}
	a, b, c, open := logEntry("a", "1"), logEntry("b", "2"), logEntry("c", "3"), logEntry("b", "XXX")
	linked := func(value string) string { return edit(t, b, "pr-link: "+pullURL+"2", value) }
	missing, crlf := edit(t, b, "  pr-link: "+pullURL+"2\n", ""), strings.NewReplacer("\n", "\r\n").Replace
	type commit struct{ title, text string } // by its title, one may move the file or merge a branch
	for name, test := range map[string]struct {
		history          []commit
		head, want, left string
	}{
		"a placeholder":   {history: []commit{{"B (#2)", a + open}, {"C (#3)", a + open + c}}, want: a + b + c},
		"no link":         {history: []commit{{"B (#2)", a + missing}}, want: a + b},
		"an empty link":   {history: []commit{{"B (#2)", a + linked("pr-link: # soon")}}, want: a + linked("pr-link: "+pullURL+"2 # soon")},
		"in quotes":       {history: []commit{{"B (#2)", a + linked(`pr-link:  "TBD"`)}}, want: a + linked(`pr-link:  "`+pullURL+`2"`)},
		"a merge":         {history: []commit{{"Merge pull request #2 from fork", a + open}}, want: a + b},
		"moved later":     {history: []commit{{"B (#2)", a + open}, {"Sort (#7)", open + a}, {"move (#8)", open + a}}, want: a + b},
		"a rerun":         {history: []commit{{"B (#2)", a + open}, {"Again (#9)", a + open + logEntry("b", "9")}}, want: a + b + logEntry("b", "9")},
		"a CRLF checkout": {history: []commit{{"B (#2)", a + missing}}, head: crlf(a + missing), want: crlf(a + b)},
		"duplicates":      {head: c + a + "# again\n" + c + a, want: a + "# again\n" + c},

		"a comment inside": {head: a + logEntry("a", "1", "# why"), left: "duplicate"},
		"edited later":     {history: []commit{{"B (#2)", a + edit(t, open, "Tune", "Tnue")}, {"Typo (#5)", a + open}}, left: "names 0 pull"},
		"two numbers":      {history: []commit{{"B (#2) (#4)", a + open}}, left: "names 2 pull"},
		"no number":        {history: []commit{{"B, for #2", a + open}}, left: "names no pull request"},
		"an import":        {history: []commit{{"Import (#40)", a + c + open}}, left: "names 2 pull"},
		"not committed":    {head: a + open, left: "placeholder"},
		"in flow style":    {history: []commit{{"B (#2)", a + "- {config-keys: [b], description: [B]}\n\n"}}, left: "by hand"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, file, text := t.TempDir(), "log.yaml", ""
			git := func(args ...string) {
				args = append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)
				if output, err := exec.Command("git", args...).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
			}
			git("init", "-b", "main")
			for _, step := range append([]commit{{"A (#1)", a}}, test.history...) {
				merges := strings.HasPrefix(step.title, "Merge")
				if merges {
					git("checkout", "-b", "side")
				} else if strings.HasPrefix(step.title, "move") {
					git("rm", file)
					file = "e2e/log.yaml"
				}
				text = step.text
				write(t, filepath.Join(dir, file), text)
				git("add", ".")
				git("commit", "-m", strings.TrimPrefix(step.title, "Merge pull request #2"))
				if merges {
					git("checkout", "main")
					git("merge", "--no-ff", "-m", step.title, "side")
				}
			}
			if test.head != "" {
				text = test.head
			}
			log, err := ReadChangelog(write(t, filepath.Join(dir, file), text))
			if err != nil {
				t.Fatal(err)
			}
			changes, left, err := log.Fix(t.Context())
			if test.left != "" {
				test.want = text
				wantError(t, left, test.left)
			}
			if err != nil || (len(left) > 0) != (test.left != "") || (len(changes) > 0) != (test.left == "") {
				t.Errorf("got %v, the changes\n%v\nand the problems\n%v", err, changes, left)
			}
			if got := log.Sorted(); strings.TrimSpace(got) != strings.TrimSpace(test.want) {
				t.Errorf("got:\n%s\nwant:\n%s", got, test.want)
			}
		})
	}
}
