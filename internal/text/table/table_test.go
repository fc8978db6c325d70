package table

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// read returns a table's rows as "time count watts", or its error.
func read(text string) string {
	r, err := NewReader(strings.NewReader(text),
		Column{Names: []string{"time"}}, Column{Names: []string{"token_count", "usage.tokens"}},
		Column{Names: []string{"power.draw"}, Unit: "W", Optional: true})
	if err != nil {
		return err.Error()
	}
	var rows []string
	for r.Next() {
		row := fmt.Sprint(r.Time(0, time.UTC).UTC().Format("2006-01-02 15:04:05.999"), " ", r.Count(1, 1e6))
		if r.Text(2) != "" {
			row += fmt.Sprint(" ", r.Number(2))
		}
		rows = append(rows, row)
	}
	if r.Err() != nil {
		return r.Err().Error()
	}
	return strings.Join(rows, "|")
}

func TestEverySpellingGivesTheSameRows(t *testing.T) {
	const (
		a, b  = "2024-02-01 18:15:46.5", "2024-02-13 06:00:00"
		want  = a + " 2000 1.25|" + b + " 1147"
		clean = "time,token_count,power.draw\n" + a + ",2000,1.25\n" + b + ",1147,\n"
		lines = `{"time":"` + a + `","token_count":2000,"power":{"draw":1.250}}` + "\n" + `{"time":"` + b + `","token_count":1147,"x":"}\""}`
	)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":            clean,
		"windows":          edit("\n", "\r\n"),
		"old mac":          edit("\n", "\r"),
		"tabs":             edit(",", "\t"),
		"nvidia-smi":       edit(",", ", ", "draw", "draw [W]", "1.25", "1.25 W", "-", "/"),
		"german":           edit(",", ";", "2000", "2.000", "1147", "1.147", "1.25", "1,25", a, "01.02.2024 18:15:46,5"),
		"french":           edit(",", ";", "2000", "2\u202f000", "1147", "1 147,0", "1.25", "1,25"),
		"american":         edit("2000", `"2,000"`, "1147", "1.147E+03", a, "2/1/24 6:15:46.5 PM", b, "2/13/24 6:00:00 AM"),
		"british":          edit(a, "01/02/2024 18:15:46.5", b, "13/02/2024 06:00:00"),
		"zones":            edit(a, "2024-02-01T19:15:46.5+01:00", b, "13 Feb 2024 06:00:00 UTC"),
		"letter case":      edit("time", "TIME ", "token_count", "Token Count"),
		"titles and notes": "sep=,\nOur \"log\" of 2024,,\n,,\n" + edit("draw\n", "draw\n,-,W\n\n", "1.25\n", "1.25\n,,\ntime,token_count,power.draw\n") + "Total,3147,\n",
		"lines":            lines,
		"list":             "[\n" + strings.Replace(lines, "\n", ",\n", 1) + "]",
		"page":             `{"total":2,"data":[` + strings.Replace(lines, "\n", ",", 1) + "]}",
		"nested":           strings.NewReplacer(`"token_count":2000`, `"usage":{"tokens":2000}`, `"token_count":1147`, `"usage":{"tokens":"1147"}`).Replace(lines),
	} {
		if got := read(text); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTimesWithinAMinute(t *testing.T) {
	text, want := "time,token_count\n", []string{}
	for i := range 2*batchRows + 1 {
		at := time.Unix(1.7e9, int64(i)*123e6).In(time.FixedZone("", 3600*(i/7%2)))
		text += at.Format(time.RFC3339Nano) + ",1\n"
		want = append(want, at.UTC().Format("2006-01-02 15:04:05.999")+" 1")
	}
	if got := strings.Split(read(text), "|"); !slices.Equal(got, want) {
		t.Errorf("got %d rows: %.200s", len(got), strings.Join(got, "|"))
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	const header, at = "time,token_count\n", "2024-02-01 18:15:46"
	for text, want := range map[string]string{
		"time,route\n" + at + ",1":                                      `no column "token_count" among time, route`,
		"Title\n\ntime;id;tokn_cnt\n" + at + ";1;2":                     `line 3: no column "token_count": the nearest is "tokn_cnt"`,
		"\n" + `{"time":1,"tokens":2}`:                                  `line 2: no column "token_count": the nearest is "tokens"`,
		"time,token_count (k)\n" + at + ",2":                            `line 1: the column "token_count (k)" is scaled`,
		"time,token_count,Time\n":                                       `line 1: two columns are called "time"`,
		header + "\n" + at + ",NaN":                                     `line 3: token_count: "NaN" is not a number`,
		header + at + ",1.147":                                          `is not a whole number`,
		header + at + ",1\ntoken_count,time\n2," + at:                   `line 3: another header, whose columns are not where line 1 has them`,
		header + at + ",1,5":                                            `line 2: 3 cells under 2 names`,
		header + at + ",\"1\n" + at + ",2":                              `line 2: extraneous or missing "`,
		header + "2/1/2024 18:15,1":                                     `is not a date and a time with seconds`,
		header + "01/02/2024 18:15:00,1\n02/02/2024 18:15:00,1":         `line 3: time: "02/02/2024 18:15:00" may have the day or the month first`,
		header + "13/02/2024 18:15:00,1\n02/14/2024 18:15:00,1":         `line 2: time:`,
		header + "2026-03-08 01:59:50 PST,1\n2026-03-08 03:00:00 PDT,1": `line 3: time: "2026-03-08 03:00:00 PDT" is in another time zone`,
		header + "2026-03-08 01:59:50Z,1\n2026-03-08 03:00:00 GMT+2,1":  `is in another time zone`,
		"time;token_count\n" + at + ";2.000":                            `may hold decimals or thousands`,
		`{"time":"` + at + `","token_count":1}` + "\n" + `{"time":`:     `line 2: want a whole JSON object`,
		header + `"` + strings.Repeat("1", maxRow+2*headSize):           `longer than the limit`,
		"":                           "found no header",
		"// a comment\n{\"time\":1}": "line 1: want a JSON object",
	} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("%.80q: got %s, want %s", text, got, want)
		}
	}
}

func TestZonesThatLeaveNoDoubt(t *testing.T) {
	for _, zones := range [][2]string{{"PST", "PST"}, {"UTC", "GMT"}, {"+0000 WET", "UTC"}} {
		text := fmt.Sprintf("time\n2026-03-08 01:59:50 %s\n2026-03-08 02:00:00 %s\n", zones[0], zones[1])
		rows, err := NewReader(strings.NewReader(text), Column{Names: []string{"time"}})
		if err != nil {
			t.Fatal(err)
		}
		var times []time.Time
		for rows.Next() {
			times = append(times, rows.Time(0, time.UTC))
		}
		if rows.Err() != nil || times[1].Sub(times[0]) != 10*time.Second {
			t.Errorf("%v: got %v, %v; want times 10 s apart", zones, times, rows.Err())
		}
	}
}
