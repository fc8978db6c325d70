// Package version says which build of loadgen is running.
package version

import (
	"cmp"
	"runtime/debug"
	"sync"
)

const (
	module = "github.com/goloadgen/go-loadgen"
	number = "0.1.0"
)

// commit is set by the linker in release builds.
var commit string

// String returns the version and, if the build recorded it, the commit: "0.1.0+1a2b3c4d5e6f".
// In a program that imports loadgen it is the version that the program requires.
var String = sync.OnceValue(func() string {
	build, _ := debug.ReadBuildInfo()
	return describe(build, commit)
})

// Line is String for a person. It says how to get the commit, if the build left that out.
func Line() string {
	if String() == number {
		return number + " (commit unknown: build in a clone, with -buildvcs=true)"
	}
	return String()
}

func describe(build *debug.BuildInfo, commit string) string {
	build = cmp.Or(build, new(debug.BuildInfo))
	for _, dep := range build.Deps {
		if dep.Path == module && dep.Replace == nil {
			return dep.Version
		}
	}
	if commit == "" && build.Main.Path == module {
		settings := map[string]string{}
		for _, setting := range build.Settings {
			settings[setting.Key] = setting.Value
		}
		commit = settings["vcs.revision"]
		commit = commit[:min(len(commit), 12)]
		if settings["vcs.modified"] == "true" {
			commit += ".modified"
		}
	}
	if commit == "" && build.Main.Path == module && build.Main.Sum != "" {
		return build.Main.Version // from go install, with a version
	} else if commit == "" {
		return number
	}
	return number + "+" + commit
}
