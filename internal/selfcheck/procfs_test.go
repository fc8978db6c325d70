//go:build unix

package selfcheck

import (
	"testing"
	"testing/fstest"
	"time"
)

func TestReadLinux(t *testing.T) {
	for _, c := range []struct {
		name  string
		files map[string]string
		want  Usage
	}{
		{"nothing", nil, Usage{}},
		{"no quota", map[string]string{
			"proc/self/status":           "Name:\tloadgen\nVmHWM:\t    2048 kB\nCpus_allowed_list:\t0,2-3\n",
			"proc/stat":                  "cpu  1 1 1 99 9\ncpu0 1 1 1 10 1\ncpu1 1 1 1 50 0\ncpu2 1 1 1 4 0\nintr 1 1 1 1 1\n",
			"proc/self/task/7/schedstat": "900 20 3\n",
			"proc/self/task/8/schedstat": "900 22 3\n",
			"proc/self/cgroup":           "0::/\n",
			"sys/fs/cgroup/cpu.max":      "max 100000\n",
		}, Usage{PeakMemory: 2 << 20, Waiting: 42, Idle: 150 * time.Millisecond, Busy: 60 * time.Millisecond}},
		{"version 2, with a tighter parent", map[string]string{
			"proc/self/cgroup":              "0::/pod/app\n",
			"sys/fs/cgroup/pod/app/cpu.max": "200000 100000\n",
			"sys/fs/cgroup/pod/cpu.max":     "50000 100000\n",
			"sys/fs/cgroup/pod/cpu.stat":    "nr_throttled 2\nthrottled_usec 3000\n",
		}, Usage{Quota: 0.5, Throttled: 3 * time.Millisecond}},
		{"version 1, in a container", map[string]string{
			"proc/self/cgroup":                    "3:cpuset:/x\n2:cpu,cpuacct:/docker/1234\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "150000\n",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/cpu/cpu.stat":          "throttled_time 77\n",
		}, Usage{Quota: 1.5, Throttled: 77}},
	} {
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		var got Usage
		if got.readLinux(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
