package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	stamps := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"}}
	own, other := debug.Module{Path: module}, debug.Module{Path: "example.com/tool"}
	for _, test := range []struct {
		build        *debug.BuildInfo
		linked, want string
	}{
		{nil, "", number},
		{&debug.BuildInfo{Main: own}, "abc", number + "+abc"},
		{&debug.BuildInfo{Main: own, Settings: stamps}, "", number + "+0123456789ab.modified"},
		{&debug.BuildInfo{Main: debug.Module{Path: module, Version: "v0.2.0", Sum: "h1:x"}}, "", "v0.2.0"},
		{&debug.BuildInfo{Main: other, Settings: stamps}, "", number},
		{&debug.BuildInfo{Main: other, Deps: []*debug.Module{{Path: module, Version: "v0.2.0"}}}, "", "v0.2.0"},
	} {
		if got := describe(test.build, test.linked); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
