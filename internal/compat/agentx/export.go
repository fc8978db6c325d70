package agentx

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// writeJSON writes one metric at a time, because an hour of a large deployment takes gigabytes.
func (m metrics) writeJSON(w *bufio.Writer) error {
	pages := map[string]map[string]int64{}
	fmt.Fprint(w, `{"metrics":{`) // w keeps an error for its Flush
	for i, name := range slices.Sorted(maps.Keys(m)) {
		var kind string
		entries := make([]object, len(m[name]))
		for i, s := range m[name] {
			entries[i] = object{"endpoint_url": s.URL, "labels": s.Labels, "timeslices": timeslices(s)}
			kind, entries[i]["stats"] = s.describe()
			const key = "first_update_ns"
			if len(s.Times) > 0 && (pages[s.URL] == nil || s.Times[0].UnixNano() < pages[s.URL][key]) {
				pages[s.URL] = map[string]int64{key: s.Times[0].UnixNano()}
			}
		}
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		if err := writeMember(w, name, object{"type": kind, "series": entries}); err != nil {
			return err
		}
	}
	fmt.Fprint(w, "},")
	err := writeMember(w, "summary", object{"endpoint_info": pages})
	fmt.Fprintln(w, "}")
	return err
}

func writeMember(w *bufio.Writer, key string, value any) error {
	member, err := json.Marshal(object{key: value})
	if err == nil {
		_, err = fmt.Fprintf(w, "\n%s", member[1:len(member)-1])
	}
	return err
}

func (s series) describe() (kind string, stats object) {
	switch {
	case s.count != nil && s.count.Total > 0:
		return "histogram", object{"count": s.count.Total, "sum": s.Total, "avg": s.level()}
	case s.count != nil:
		return "histogram", object{"count": 0, "sum": s.Total}
	case s.Counter:
		return "counter", object{"total": s.Total}
	}
	return "gauge", object{"avg": s.Avg, "max": s.Max}
}

// timeslices are a series between each reading and the next. They are made only as
// the series is encoded.
type timeslices series

func (s timeslices) MarshalJSON() ([]byte, error) {
	all := []object{}
	for i := 1; i < len(s.Values); i++ {
		from, to, growth := s.Times[i-1], s.Times[i], s.Values[i]-s.Values[i-1]
		slice := object{"start_ns": from.UnixNano(), "end_ns": to.UnixNano()}
		switch {
		case !to.After(from):
			continue
		case s.count != nil && len(s.count.Values) == len(s.Values):
			count := s.count.Values[i] - s.count.Values[i-1]
			slice["count"], slice["sum"] = count, growth
			if count > 0 {
				slice["avg"] = growth / count
			}
		case s.Counter:
			slice["total"], slice["rate"] = growth, growth/to.Sub(from).Seconds()
		default:
			slice["avg"], slice["min"], slice["max"] = s.Values[i], s.Values[i], s.Values[i]
		}
		all = append(all, slice)
	}
	return json.Marshal(all)
}

func (m metrics) writeCSV(w *bufio.Writer) error {
	statistics := []string{"total", "count", "sum", "avg", "max"}
	rows := [][]string{append([]string{"endpoint", "type", "metric", "labels"}, statistics...)}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		for _, s := range m[name] {
			kind, stats := s.describe()
			labels, _ := json.Marshal(s.Labels) // strings always encode
			row := []string{s.URL, kind, display.Cell(name), string(labels)}
			for _, statistic := range statistics {
				row = append(row, "")
				if value, ok := stats[statistic]; ok {
					row[len(row)-1] = fmt.Sprint(value)
				}
			}
			rows = append(rows, row)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}
