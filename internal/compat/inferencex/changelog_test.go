package inferencex

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// logEntry has five lines, the last of them blank, and then the extra ones before that.
func logEntry(key, pull string, extra ...string) string {
	text := fmt.Sprintf("- config-keys:\n    - %q\n  description: [\"Tune %[1]s\"]\n  pr-link: %s%s\n", key, pullURL, pull)
	for _, line := range extra {
		text += "  " + line + "\n"
	}
	return text + "\n"
}

func TestLint(t *testing.T) {
	a, b, c := logEntry("a", "1"), logEntry("b", "2"), logEntry("c", "3")
	unfinished := logEntry("b", "XXX")
	for name, test := range map[string]struct {
		base, head string
		pull       int
		want       []string // the start of each problem, after the file's name
	}{
		"clean":           {head: "# notes\n---\n" + a + "# why\n" + b},
		"placeholder":     {head: a + unfinished, want: []string{"9: pr-link"}},
		"malformed":       {head: logEntry("a", "1/files"), want: []string{"4: pr-link"}},
		"duplicate":       {head: a + b + a, want: []string{"11: this entry is a duplicate of the one at line 1"}},
		"rerun":           {head: a + logEntry("a", "2")},
		"unknown field":   {head: a + logEntry("b", "2", "note: x"), want: []string{"10: this entry has the unknown field"}},
		"evals and delta": {head: logEntry("a", "1", "append-only: true", "all-evals: true"), want: []string{"1: this entry cannot have append-only"}},
		"two broken":      {head: "- config-keys: [\n" + a + "- config-keys: []\n  pr-link: XXX\n", want: []string{"", "7: config-keys must not", "7: this entry has no description", "8: pr-link"}},
		"repeated field":  {head: a + logEntry("b", "2", "pr-link: XXX"), want: []string{`10: not valid YAML: mapping key "pr-link"`}},
		"not a list":      {head: singleNode, want: []string{"1: a changelog must be a YAML list"}},
		"no last newline": {head: strings.TrimSpace(a), want: []string{"4: the file must end with a newline"}},
		"CR alone":        {head: a + strings.ReplaceAll(b, "\n", "\r") + "\n", want: []string{"6: a line ends in CR alone", "6: warning"}},
		"CRLF checkout":   {base: a, head: strings.ReplaceAll(a+b, "\n", "\r\n"), want: []string{"1: warning"}},

		"old faults":      {base: a + a + unfinished, head: a + a + unfinished + c},
		"link corrected":  {base: a + unfinished, head: a + b},
		"link spoiled":    {base: a + b, head: a + unfinished, want: []string{"9: an old entry's pr-link"}},
		"both at once":    {base: unfinished, head: b + c, want: []string{"4: warning"}},
		"old one edited":  {base: a + b, head: edit(t, a, "Tune", "Fix") + b + c, want: []string{"1: an old entry was changed"}},
		"old one deleted": {base: a + b + c, head: a + c, want: []string{"6: an old entry was deleted"}},
		"reordered":       {base: a + b + c, head: c + b + a, want: []string{"6: old entries were reordered"}},
		"inserted":        {base: a + c, head: a + b + c, want: []string{"6: warning"}},
		"old one again":   {base: a, head: a + a, want: []string{"6: this entry is a duplicate"}},

		"own pull":          {base: a, head: a + b, pull: 2},
		"other pull":        {base: a, head: a + b, pull: 7, want: []string{"9: pr-link"}},
		"pull placeholder":  {base: a, head: a + unfinished, pull: 7, want: []string{"9: warning"}},
		"pull with no base": {head: a + b, pull: 7, want: []string{"9: pr-link"}},
	} {
		t.Run(name, func(t *testing.T) {
			var base *Changelog
			if test.base != "" {
				base = parseChangelog("old", test.base)
			}
			got := parseChangelog("f", test.head).Lint(base, test.pull)
			if !slices.EqualFunc(got, test.want, func(p Problem, want string) bool { return strings.HasPrefix(p.String(), "f:"+want) }) {
				t.Errorf("got:\n%v\nwant %q", got, test.want)
			}
		})
	}
}

func TestNoEvals(t *testing.T) {
	if got := parseChangelog("f", logEntry("a", "1", "no-evals: true", "append-only: true")).Lint(nil, 0); len(got) > 0 {
		t.Error(got)
	}
	wantError(t, parseChangelog("f", logEntry("a", "1", "no-evals: true", "evals-only: true")).Lint(nil, 0), "no-evals together with")
	if jobs, err := selectJobs(t, singleNode, logEntry("small", "2", "no-evals: true")); len(jobs) != 6 {
		t.Errorf("got %q, %v", jobs, err)
	}
}

func TestSortedKeepsBytes(t *testing.T) {
	late, odd, none := "# reverted later\n"+logEntry("a", "100  "), logEntry("b", "9/files", "", "# inner", "all-evals:   yes"), logEntry("c", "XXX")
	got := parseChangelog("f", "# header\n"+none+late+odd+strings.TrimSpace(logEntry("d", "9"))).Sorted()
	if want := "# header\n" + odd + logEntry("d", "9") + late + strings.TrimSuffix(none, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// selectJobs plans a change from the two test configs to headConfig.
func selectJobs(t *testing.T, headConfig, added string) ([]string, error) {
	t.Helper()
	load := func(text string) *Master {
		master := &Master{configs: map[string]config{}}
		master.runners, _ = parseRunners("runners.yaml", []byte(labRunners))
		if err := master.add("master.yaml", []byte(text)).err(); err != nil {
			t.Fatal(err)
		}
		return master
	}
	old := logEntry("long-gone", "1")
	log := parseChangelog("f", old+added)
	entries, err := log.additions(parseChangelog("old", old), Files{})
	if err != nil {
		return nil, refused(err)
	}
	var base *Master
	if entries[0].AppendOnly {
		base = load(singleNode + multiNode)
	}
	jobs, err := log.jobs(entries, base, load(headConfig))
	return summarize(jobs), err
}

func TestEntriesSelectJobs(t *testing.T) {
	config := singleNode + multiNode
	all := summarize(mustExpand(t, config))
	for name, c := range map[string]struct {
		added string
		want  []string
	}{
		"pattern":       {logEntry("*ge", "2"), all[6:]},
		"scenario":      {logEntry("small", "2", "scenario-type: [agentic-coding]"), all[5:6]},
		"named twice":   {logEntry("small", "2", "scenario-type: [fixed-seq-len]") + logEntry("*", "2"), all},
		"accuracy only": {logEntry("small", "2", "evals-only: true") + logEntry("large", "2", "all-evals: true"), nil},
	} {
		if got, err := selectJobs(t, config, c.added); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	_, err := selectJobs(t, config, logEntry("sm?ll", "2"))
	wantError(t, err, `f:6: no config key matches "sm?ll"`)
}

func TestAppendOnly(t *testing.T) {
	base := singleNode + multiNode
	grown := edit(t, edit(t, base, "[64, 32]", "[128, 64, 32]"), "[16, 128]", "[8, 16, 128, 256]")
	const flag = "append-only: true"
	everything := logEntry("*", "2", flag)

	got, err := selectJobs(t, grown, everything)
	if want := []string{"sm_1k1k tp4-ep4-dpa-mtp [128] on 4", "lg_1024_8192 1xtp4+2xtp8-ep8-dpa [8 256] on 20"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}

	fixedOnly := logEntry("*", "2", flag, "scenario-type: [fixed-seq-len]")
	for _, c := range []struct{ head, added, want string }{
		{edit(t, grown, "engine:1", "engine:2"), everything, "has a changed image"},
		{edit(t, grown, "engine:1", "engine:2"), fixedOnly, "may not edit image"},
		{edit(t, grown, "conc-start: 4", "conc-start: 8"), everything, "small tp2 at concurrency 4 is gone"},
		{base, everything, "adds no point"},
		{grown, logEntry("small", "2", flag), "large: an append-only change may not edit a config that its entries do not select"},
		{grown, everything + logEntry("small", "2"), "on every new entry or on none"},
		{edit(t, grown, "[2, 4]", "[2, 4, 6]"), fixedOnly, "may not edit the scenario agentic-coding"},
		{grown[:strings.LastIndex(grown, "    agentic-coding")], everything, "may not add or remove the scenario"},
		{grown + edit(t, singleNode, "small:", "new:"), everything, "may not add a config"},
		{edit(t, singleNode, "[8]", "[8, 9]"), everything, "may not remove a config"},
		{edit(t, base, "      - { tp: 2,", "      - { tp: 2, spec-decoding: draft_model, conc-list: [1] }\n      - { tp: 2,"), everything, "would start a new one"},
	} {
		_, err := selectJobs(t, c.head, c.added)
		if wantError(t, err, c.want); !errors.Is(err, ErrRefused) {
			t.Errorf("%q is not a refusal", err)
		}
	}
}
