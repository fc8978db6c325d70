package power

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// From half a second after 12:00:00 to 3.5 s, InferenceX's aggregate_power.py finds 1,698.4375 J in each.
const (
	nvidia = `timestamp, index, power.limit [W], power.draw [W]
2026/05/20 12:00:00.000, 0, 700.00 W, 100.00 W
2026/05/20 12:00:00.000, 1, 700.00 W, 250.00 W
2026/05/20 12:00:01.000, 0, 700.00 W, 300.00 W
2026/05/20 12:00:02.000, 0, 700.00 W, 400.00 W
2026/05/20 12:00:02.000, 1, 700.00 W, 250.00 W
2026/05/20 12:00:04.000, 0, 700.00 W, 200.00 W
2026/05/20 12:00:04.000, 1, 700.00 W, 225.00 W
`
	amd = `timestamp,gpu,vcn_activity,socket_power,power_management
@0,0,"[0, 'N/A']",100,ENABLED
@0,1,"[0, 'N/A']",250,ENABLED
@1,0,"[0, 'N/A']",280,ENABLED
@1,0,"[0, 'N/A']",320,ENABLED
@2,0,"[0, 'N/A']",400,ENABLED
@2,1,"[0, 'N/A']",250,ENABLED
@4,0,"[0, 'N/A']",200,ENABLED
@4,1,"[0, 'N/A']",225,ENABLED
`
	logJoules = 1698.4375
)

var noon = time.Date(2026, 5, 20, 12, 0, 0, 0, time.Local)

func TestLogs(t *testing.T) {
	edit := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	seconds := fmt.Sprint(noon.Unix() / 10)
	amd := edit(amd, "@", seconds)
	for name, c := range map[string]struct{ log, reasons string }{
		"nvidia-smi":         {log: nvidia},
		"amd-smi":            {log: amd},
		"amd-smi unfiltered": {log: "'CTRL' + 'C' to stop watching output:\n" + edit(amd, seconds+"4,0", "\n"+strings.Fields(amd)[0]+"\n"+seconds+"4,0")},
		"nanoseconds":        {log: regexp.MustCompile(seconds+`\d`).ReplaceAllString(amd, "${0}000000000")},
		"no units":           {log: edit(nvidia, " W", "")},
		"milliwatts":         {log: edit(nvidia, ".00 W", "000", "[W]", "[mW]")},
		"zoned":              {log: edit(nvidia, "2026/05/20 ", "2026-05-20T", ".000,", noon.Format("Z07:00,"))},
		"spreadsheet":        {log: "\uFEFFNode 3\r\n\r\n" + edit(nvidia, ", ", ";", ".0", ",0", "\n", "\r\n", "2026/05/20", "20.05.2026")},
		"no last line end":   {log: strings.TrimSpace(nvidia)},
		"gzipped":            {log: fixture.Gzip(nvidia)},
		"half a time":        {log: nvidia + "2026/05/20 12:0"},
		"half a number":      {log: nvidia + "2026/05/20 12:00:04.000, 1, 700.00 W, 22"},
		"half a quote":       {log: amd + seconds + `5,0,"[0, `},
		"N/A long after":     {log: nvidia + "2026/05/20 12:00:07.000, 0, 700.00 W, [N/A]\n"},
		"two hosts":          {log: edit(nvidia, "index", "index, host", ", 0,", ", 0, a,", ", 1,", ", 0, b,")},
		"two UUIDs":          {log: edit(nvidia, "index", "index, uuid", ", 0,", ", 0, GPU-a,", ", 1,", ", 0, GPU-b,")},

		"N/A":           {edit(nvidia, "400.00 W", "[N/A]"), "invalid_power_sample"},
		"negative":      {edit(amd, ",400,", ",-1,"), "invalid_power_sample"},
		"gap":           {edit(nvidia, "02.000, 1", "00.900, 1"), "sampling_gap_exceeded"},
		"starts late":   {edit(nvidia, "00.000, 1", "00.600, 1"), "benchmark_window_not_bracketed"},
		"ends early":    {edit(amd, seconds+"4,1", seconds+"3,1"), "benchmark_window_not_bracketed"},
		"one GPU":       {edit(nvidia, ", 1,", ", 0,"), "expected_gpu_count_mismatch"},
		"one sample":    {edit(nvidia, "00.000, 1", "02.000, 1", "04.000, 1", "02.000, 1"), "insufficient_power_samples"},
		"unnamed GPU":   {edit(nvidia, "01.000, 0", "01.000, "), "gpu_identity_missing"},
		"bad time":      {edit(nvidia, "12:00:01", "12:61:01"), "invalid_timestamp_sample"},
		"another hour":  {edit(nvidia, " 12:", " 11:"), "no_usable_power_samples"},
		"only a header": {"timestamp, index, power.draw [W]\n", "no_usable_power_samples"},
		"only a limit":  {edit(nvidia, "power.draw", "power.max_limit"), "telemetry_file_unreadable"},
		"empty":         {"", "telemetry_file_empty"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "power.csv")
			if err := os.WriteFile(path, []byte(c.log), 0o600); err != nil {
				t.Fatal(err)
			}
			noWait, cancel := context.WithCancel(t.Context())
			cancel()
			window := Window{Unix(noon) + 0.5, Unix(noon) + 3.5}
			r := FollowLog(path).Read(noWait, window)
			joules := r.Joules(window, 2)
			if strings.Join(r.Reasons, " ") != c.reasons || c.reasons == "" && math.Abs(joules-logJoules) > 1e-9 {
				t.Errorf("got %v J and %q %q, want %v J or %q", joules, r.Reasons, r.Notes, logJoules, c.reasons)
			}
		})
	}
}

func TestLogsOfTwoNodesAreNotTakenForOne(t *testing.T) {
	node := func(offset float64, watts int) (rows []string) {
		for second := range 12 {
			rows = append(rows, fmt.Sprintf("%.3f, 0, %d W\n", Unix(noon)+float64(second)+offset+float64(second%3)/1000, watts))
		}
		return rows
	}
	sorted := func(rows ...[]string) []string { return slices.Sorted(slices.Values(slices.Concat(rows...))) }
	one, backwards, shuffled := node(0, 100), node(0, 100), node(0, 100)
	slices.Reverse(backwards)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(one), reflect.Swapper(shuffled))
	for name, c := range map[string]struct {
		rows   []string
		gpus   int
		joined bool
	}{
		"one after another":     {rows: slices.Concat(one, node(0, 700)), joined: true},
		"line by line":          {rows: sorted(one, node(0.02, 700)), joined: true},
		"three nodes":           {rows: sorted(one, node(0.2, 700), node(0.7, 700)), joined: true},
		"two loggers of a node": {rows: sorted(one, node(0.2, 100)), gpus: 1},
		"the same log twice":    {rows: slices.Concat(one, one)},
		"later part first":      {rows: slices.Concat(one[6:], one[:6])},
		"twice a second":        {rows: sorted(one, node(0.5, 100))},
		"backwards":             {rows: backwards},
		"shuffled":              {rows: shuffled},
	} {
		window := Window{Unix(noon) + 3, Unix(noon) + 8}
		r, _ := readLog(fixture.Save(t, t.TempDir(), "power.csv", "timestamp, index, power.draw [W]\n"+strings.Join(c.rows, "")), window, 0)
		joules := r.Joules(window, c.gpus)
		if c.joined != slices.Contains(r.Reasons, "gpu_identity_missing") || !c.joined && math.Abs(joules-500) > 1e-3 {
			t.Errorf("%s: got %v J and %q", name, joules, r.Notes)
		}
	}
}

// The logger has run for hours, so a log that is ahead has older rows at the very times of the run.
func TestAGrowingLogShowsItsZone(t *testing.T) {
	for ahead, reasons := range map[time.Duration]string{
		0: "", -8 * time.Hour: "", 5*time.Hour + 45*time.Minute: "", 5 * time.Minute: "clock_mismatch",
	} {
		path, now := filepath.Join(t.TempDir(), "power.csv"), time.Now()
		text := "timestamp, index, power.draw [W]\n"
		write := func(from time.Time, watts int) {
			for second := -5; second <= 0; second++ {
				text += fmt.Sprintf("%s, 0, %d W\n", from.Add(time.Duration(second)*time.Second).Format("2006/01/02 15:04:05.000"), watts)
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if ahead > 0 {
			write(now, 70)
		}
		log := FollowLog(path)
		write(now.Add(ahead), 500)
		window := Window{Unix(now) - 3, Unix(now) - 1}
		r := log.Read(t.Context(), window)
		if joules := r.Joules(window, 1); strings.Join(r.Reasons, " ") != reasons || reasons == "" && math.Abs(joules-1000) > 1e-3 {
			t.Errorf("%v ahead: got %v J and %q, want 1000 J or %q", ahead, joules, r.Notes, reasons)
		}
	}
}
