//go:build unix

package process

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
	u.PeakMemory = valueOf(words(root, "proc/self/status"), "VmHWM:") << 10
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
