package table

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// dateSpelling is what has been learned of how a column writes dates.
type dateSpelling struct {
	layout      string    // of the last date
	unsureDay   time.Time // the one day seen, while the order of day and month is unknown
	unknownZone string    // that the first date names, such as PST

	before, after string    // the text around the seconds of the last date that was parsed
	minute        time.Time // of that date
}

const dayFirst, monthFirst = "2/1/", "1/2/"

// layouts are the spellings of a date and time. Any may have a fraction of a second.
var layouts = func() (all []string) {
	for _, date := range []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", dayFirst + "2006", monthFirst + "2006", dayFirst + "06", monthFirst + "06",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006",
	} {
		for _, between := range []string{" ", "T", ", ", " @ "} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " MST", " -0700 MST"} {
				all = append(all, date+between+"15:4:5"+zone, date+between+"3:4:5 PM"+zone)
			}
		}
	}
	return all
}()

// IsDate reports whether a cell is meant as a date and time, and not as a number.
func (r *Reader) IsDate(column int) bool {
	text := r.Text(column)
	return strings.Contains(text, ":") || strings.Contains(text, "/") || strings.Count(text, "-") > 1
}

// Time returns a cell as a date and time, which is in zone unless it names its own.
func (r *Reader) Time(column int, zone *time.Location) time.Time {
	c, text := &r.dates[column], r.Text(column)
	// Parsing is slow, and most rows differ from the one before only in their seconds.
	before, seconds, after := cutSeconds(text)
	if seconds >= 0 && before == c.before && after == c.after {
		return c.minute.Add(seconds)
	}
	isFirst := c.layout == ""
	t, err := time.ParseInLocation(c.layout, text, zone)
	if err != nil || text == "" {
		layout, sure := r.findLayout(column)
		if t, err = time.ParseInLocation(layout, text, zone); layout == "" || err != nil {
			r.Fail(column, "is not a date and a time with seconds, such as 2024-12-31 23:59:59.5")
			return time.Time{}
		}
		c.layout = layout
		if !sure && c.unsureDay.IsZero() {
			c.unsureDay = t
		}
	}
	// Within one day, the order makes no difference to the times between rows.
	if !c.unsureDay.IsZero() && t.YearDay() != c.unsureDay.YearDay() {
		r.Fail(column, "may have the day or the month first: write dates as 2024-12-31")
	}
	// Nor does a zone of unknown offset, if all rows have it.
	if name := unknownZone(t, c.layout, zone); isFirst {
		c.unknownZone = name
	} else if name != c.unknownZone {
		r.Fail(column, "is in another time zone than the rows above: write each zone as an offset, such as -08:00")
	}
	if seconds >= 0 {
		c.before, c.minute, c.after = before, t.Add(-seconds), after
	}
	return t
}

// unknownZone returns the name of a date's zone, if package time has read it as UTC for want of its offset.
func unknownZone(t time.Time, layout string, own *time.Location) string {
	name, _ := t.Zone()
	byName := strings.HasSuffix(layout, " MST") && !strings.Contains(layout, "-0700")
	if !byName || t.Location() == own || name == "UTC" || name == "GMT" {
		return ""
	}
	return name
}

// cutSeconds returns the seconds that follow a text's second colon, or -1, and what is around them.
func cutSeconds(text string) (before string, seconds time.Duration, after string) {
	at := strings.IndexByte(text, ':') + len(":00:")
	if at < len(":00:") || at+2 > len(text) || text[at-1] != ':' || text[at]-'0' > 5 || text[at+1]-'0' > 9 {
		return "", -1, ""
	}
	seconds, after = time.Duration(10*(text[at]-'0')+text[at+1]-'0')*time.Second, text[at+2:]
	if len(after) > 1 && after[0] == '.' && after[1]-'0' <= 9 {
		after = after[1:]
		for unit := time.Second / 10; after != "" && after[0]-'0' <= 9; unit /= 10 {
			seconds, after = seconds+unit*time.Duration(after[0]-'0'), after[1:]
		}
	}
	return text[:at], seconds, after
}

// findLayout returns the layout of this row's date. It is not sure if the column could as
// well have day and month the other way round.
func (r *Reader) findLayout(column int) (layout string, sure bool) {
	var fitting []string
	for _, layout := range layouts {
		switch _, err := time.Parse(layout, r.Text(column)); {
		case err != nil:
		case !strings.HasPrefix(layout, dayFirst) && !strings.HasPrefix(layout, monthFirst):
			return layout, true
		case !slices.ContainsFunc(r.sample.rows, func(row row) bool { return !fitsOrder(layout, row.cells[column]) }):
			fitting = append(fitting, layout)
		}
	}
	if len(fitting) == 0 {
		return "", false
	}
	return fitting[0], fitting[0][0] == fitting[len(fitting)-1][0]
}

// fitsOrder reports whether a date could have its month where the layout has.
func fitsOrder(layout, text string) bool {
	month, rest, _ := strings.Cut(text, "/")
	if strings.HasPrefix(layout, dayFirst) {
		month, _, _ = strings.Cut(rest, "/")
	}
	n, _ := strconv.Atoi(month)
	return n <= 12
}

// UnixUnit returns the unit in which a number is a Unix time from 2001 to 2065, or zero.
func UnixUnit(number float64) time.Duration {
	for unit := time.Second; unit > 0; unit /= 1000 {
		if ns := number * float64(unit); ns >= 1e18 && ns <= 3e18 {
			return unit
		}
	}
	return 0
}
