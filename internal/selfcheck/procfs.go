//go:build unix

package selfcheck

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// readLinux reads /proc and /sys under root.
func (u *Usage) readLinux(root fs.FS) {
	status := words(root, "proc/self/status")
	u.PeakMemory = valueOf(status, "VmHWM:") << 10
	if i := slices.Index(status, "Cpus_allowed_list:"); i >= 0 && i+1 < len(status) {
		u.readCores(root, status[i+1])
	}
	threads, _ := fs.Glob(root, "proc/self/task/*/schedstat")
	for _, thread := range threads {
		u.Waiting += time.Duration(number(words(root, thread), 1))
	}
	for _, line := range words(root, "proc/self/cgroup") {
		switch parts := strings.SplitN(line, ":", 3); {
		case len(parts) < 3:
		case parts[1] == "":
			u.readGroups(root, "sys/fs/cgroup", parts[2])
		case slices.Contains(strings.Split(parts[1], ","), "cpu"):
			u.readGroups(root, "sys/fs/cgroup/cpu", parts[2])
		}
	}
}

// readCores adds up the times of the cores in a list such as "0-3,8".
func (u *Usage) readCores(root fs.FS, cores string) {
	const user, nice, system, idle, waitingForDisk = 0, 1, 2, 3, 4 // columns
	const tick = 10 * time.Millisecond
	stat, _ := fs.ReadFile(root, "proc/stat")
	for line := range strings.Lines(string(stat)) {
		name, times, _ := strings.Cut(line, " ")
		if core, err := strconv.ParseInt(strings.TrimPrefix(name, "cpu"), 10, 64); err == nil && inList(core, cores) {
			ticks := strings.Fields(times)
			u.Busy += time.Duration(number(ticks, user)+number(ticks, nice)+number(ticks, system)) * tick
			u.Idle += time.Duration(number(ticks, idle)+number(ticks, waitingForDisk)) * tick
		}
	}
}

func inList(n int64, list string) bool {
	for span := range strings.SplitSeq(list, ",") {
		if ends := strings.Split(span, "-"); number(ends, 0) <= n && n <= number(ends, len(ends)-1) {
			return true
		}
	}
	return false
}

// readGroups reads a control group of version 1 or 2, and those above it, whose limits bind
// it too. In a container only the top one may be there.
func (u *Usage) readGroups(root fs.FS, mount, group string) {
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		read := func(file string) []string { return words(root, path.Join(mount, group, file)) }
		limit := slices.Concat(read("cpu.max"), read("cpu.cfs_quota_us"), read("cpu.cfs_period_us"))
		if quota, period := number(limit, 0), number(limit, 1); quota > 0 && period > 0 {
			if cores := float64(quota) / float64(period); u.Quota == 0 || cores < u.Quota {
				u.Quota = cores
			}
			stat := read("cpu.stat")
			u.Throttled += time.Duration(valueOf(stat, "throttled_usec")*1000 + valueOf(stat, "throttled_time"))
		}
		if group == "/" {
			return
		}
	}
}

// words splits one of the kernel's small files. A file that cannot be read has none.
func words(root fs.FS, name string) []string {
	text, _ := fs.ReadFile(root, name)
	return strings.Fields(string(text))
}

func number(words []string, i int) int64 {
	if i >= len(words) {
		return 0
	}
	n, _ := strconv.ParseInt(words[i], 10, 64)
	return n
}

func valueOf(words []string, key string) int64 {
	if i := slices.Index(words, key); i >= 0 {
		return number(words, i+1)
	}
	return 0
}
