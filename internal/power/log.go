package power

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/table"
)

const (
	maxLog   = 16 << 30
	logDelay = maxGap + time.Second // amd-smi rounds its times down
	zoneStep = 15 * time.Minute     // any two time zones differ by a multiple of this
)

const timeColumn, gpuColumn, wattsColumn, hostColumn, uuidColumn = 0, 1, 2, 3, 4

var (
	logColumns = []table.Column{
		{Names: []string{"timestamp", "time", "datetime"}},
		{Names: []string{"index", "gpu", "gpu_id", "gpu_index", "card", "device", "uuid", "pci.bus_id"}},
		{Unit: "W", Names: []string{
			"power.draw", "power.draw.average", "power.draw.instant", "socket_power", "current_socket_power",
			"average_socket_power", "power_usage", "power_draw", "power_w", "power",
		}},
		{Names: []string{"hostname", "host", "node"}, Optional: true},
		{Names: []string{"uuid", "gpu_uuid"}, Optional: true},
	}
	headerUnit = regexp.MustCompile(`(?i)[(\[]\s*([mk])W`)
	unitScale  = map[string]float64{"m": 1e-3, "k": 1e3}
)

// A Log is the CSV of nvidia-smi or amd-smi, which may still be growing.
type Log struct {
	path      string
	firstSize int64
}

// FollowLog notes the file's size, so that Read can tell whether it is being written.
func FollowLog(path string) *Log {
	l := &Log{path: path}
	l.firstSize = l.size()
	return l
}

func (l *Log) size() int64 {
	info, err := os.Stat(l.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Ready reports whether the logger has begun.
func (l *Log) Ready() bool { return l.size() > 0 }

// Read returns the samples around the window. It waits a few seconds for those that follow its end.
func (l *Log) Read(ctx context.Context, w Window) (r Reading) {
	var shift time.Duration // of the log's times from ours
	size := int64(-1)
	Await(ctx, logDelay, func() bool {
		before := size
		size = l.size()
		if size == before {
			return false
		}
		now := time.Now()
		var last time.Time
		r, last = readLog(l.path, w, shift)
		if last.IsZero() {
			return len(r.Reasons) > 0
		}
		ahead := last.Sub(now)
		if size == l.firstSize { // times yet to come are another zone's, if the log turns out to grow
			return ahead < zoneStep/2 && r.Samples.reaches(w.End)
		}
		// The last row of a growing log is of this moment, which shows the zone that it was written in.
		if zone := ahead.Round(zoneStep); zone != shift && zone.Abs() <= 26*time.Hour && (ahead-zone).Abs() < time.Minute {
			shift = zone
			r, last = readLog(l.path, w, shift)
		}
		if fast := time.Until(last) - shift; fast > maxGap {
			r.Fail("clock_mismatch", "the clock of %s is %v ahead of this machine's", l.path, fast.Round(time.Second))
		}
		return r.Samples.reaches(w.End)
	})
	return r
}

// Await calls done now and then, until it returns true, the time is up or ctx ends.
func Await(ctx context.Context, limit time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// readLog also returns the time in the last row, or zero if there is none or the log is unreadable.
func readLog(path string, w Window, shift time.Duration) (r Reading, last time.Time) {
	fail := func(code string, why any) Reading {
		r.Samples = nil
		r.Fail(code, "%s: %v", path, why)
		return r
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return fail("telemetry_file_missing", "there is no such file"), time.Time{}
	case err == nil && !info.Mode().IsRegular(): // opening a pipe may take for ever
		return fail("telemetry_file_unreadable", "it is not a regular file"), time.Time{}
	case err == nil && info.Size() == 0:
		return fail("telemetry_file_empty", "the file is empty"), time.Time{}
	}
	file, err := files.Open(path, maxLog)
	if err != nil {
		return fail("telemetry_file_unreadable", err), time.Time{}
	}
	defer file.Close()
	rows, err := table.NewReader(&wholeLines{text: bufio.NewReaderSize(file, 64<<10)}, logColumns...)
	if err != nil {
		return fail("telemetry_file_unreadable", err), time.Time{}
	}
	r.Samples = Samples{}
	for rows.Next() {
		last = rowTime(rows)
		if rows.Err() != nil {
			return fail("invalid_timestamp_sample", rows.Err()), time.Time{}
		}
		at := Unix(last.Add(-shift))
		if !w.near(at) {
			continue
		}
		watts := rows.Number(wattsColumn)
		if rows.Err() != nil {
			return fail("invalid_power_sample", rows.Err()), time.Time{}
		}
		if rows.Text(gpuColumn) == "" {
			rows.Fail(gpuColumn, "names no GPU")
			return fail("gpu_identity_missing", rows.Err()), time.Time{}
		}
		if unit := headerUnit.FindStringSubmatch(rows.Name(wattsColumn)); unit != nil {
			watts *= unitScale[strings.ToLower(unit[1])]
		}
		gpu := rows.Text(hostColumn) + " " + rows.Text(gpuColumn)
		if rows.Name(uuidColumn) != rows.Name(gpuColumn) {
			gpu += " " + rows.Text(uuidColumn)
		}
		r.add(strings.TrimSpace(gpu), at, watts)
	}
	if rows.Err() != nil {
		return fail("telemetry_file_unreadable", rows.Err()), time.Time{}
	}
	if len(r.Samples) == 0 && len(r.Reasons) == 0 && !last.IsZero() {
		const layout = time.DateTime + " MST"
		r.Fail("no_usable_power_samples", "%s has no row from the time of the run, %s; its last is read as %s: check its logger, clock and time zone",
			path, time.Unix(int64(w.Start), 0).Format(layout), last.Local().Format(layout))
	}
	r.joined = joinedGPU(r.Samples)
	return r, last
}

// rowTime reads a date, which is local unless it names a zone, or a Unix time in any unit.
func rowTime(rows *table.Reader) time.Time {
	if rows.IsDate(timeColumn) {
		return rows.Time(timeColumn, time.Local)
	}
	n := rows.Number(timeColumn)
	unit := cmp.Or(table.UnixUnit(n), time.Second)
	return time.UnixMicro(int64(n*unit.Seconds()*1e6 + 0.5))
}

// wholeLines leaves out a last line that is half written: one with no line end that has fewer
// cells than the line above, or a shorter last cell.
type wholeLines struct {
	text        *bufio.Reader
	above, rest []byte
}

func (w *wholeLines) Read(p []byte) (int, error) {
	if len(w.rest) == 0 {
		line, err := w.text.ReadSlice('\n')
		switch {
		case err == nil:
			w.above = append(w.above[:0], line...)
		case errors.Is(err, bufio.ErrBufferFull):
		case !errors.Is(err, io.EOF) || len(line) == 0 || cutShort(string(line), strings.TrimSpace(string(w.above))):
			return 0, err
		}
		w.rest = line
	}
	n := copy(p, w.rest)
	w.rest = w.rest[n:]
	return n, nil
}

var separator = regexp.MustCompile("[,;\t|]")

func cutShort(line, above string) bool {
	cells, full := separator.Split(line, -1), separator.Split(above, -1)
	return above != "" && (len(cells) < len(full) || len(cells[len(cells)-1]) < len(full[len(full)-1]))
}
