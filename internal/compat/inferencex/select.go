package inferencex

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// ErrRefused marks a change that InferenceX's rules for its changelog do not allow.
var ErrRefused = errors.New("the change is refused")

// A selection is the configs and scenarios that one entry is the first to ask for.
type selection struct {
	line            int
	keys, scenarios []string
}

// JobsSince returns the throughput jobs that a changelog's entries select, counting only
// the entries added since a git revision. With no config files it takes the master configs
// in the folder "configs" beside the changelog.
func JobsSince(ctx context.Context, changelog, revision string, files Files) ([]Job, error) {
	log, err := ReadChangelog(changelog)
	if err != nil {
		return nil, err
	}
	since, err := FindRevision(ctx, changelog, revision)
	if err != nil {
		return nil, err
	}
	before, err := since.Changelog(ctx, changelog)
	if err != nil {
		return nil, err
	}
	if len(files.Configs) == 0 {
		if files.Configs, err = mastersBeside(changelog); err != nil {
			return nil, err
		}
	}
	head, err := Load(files)
	if err != nil {
		return nil, err
	}
	added, err := log.additions(before, files)
	if err != nil {
		return nil, refused(err)
	}
	var base *Master
	if len(added) > 0 && added[0].AppendOnly {
		if base, err = since.master(ctx, files, head.runners); err != nil {
			return nil, err
		}
	}
	return log.jobs(added, base, head)
}

func refused(cause error) error { return fmt.Errorf("%w:\n%w", ErrRefused, cause) }

func mastersBeside(changelog string) ([]string, error) {
	folder := filepath.Join(filepath.Dir(changelog), "configs")
	paths := []string{filepath.Join(folder, "amd-master.yaml"), filepath.Join(folder, "nvidia-master.yaml")}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no amd-master.yaml or nvidia-master.yaml; give the config files as arguments", folder)
	}
	return paths, nil
}

// additions returns the new entries, if they are well formed and the old ones are intact.
func (c *Changelog) additions(base *Changelog, files Files) ([]entry, error) {
	change := c.since(base)
	problems := append(c.lintShape(), change.rewritten...)
	for _, e := range change.added {
		problems = append(problems, e.problems...)
		if first := change.added[0]; e.AppendOnly != first.AppendOnly {
			problems = append(problems, c.problem(e.line, "append-only must be set on every new entry or on none; the one at line %d differs", first.line))
		}
	}
	return change.added, files.check(problems.inLineOrder())
}

// jobs expands what the entries select. With a base, only the points that it lacks.
func (c *Changelog) jobs(added []entry, base, head *Master) ([]Job, error) {
	selections, err := c.selections(added, head)
	if err != nil {
		return nil, refused(err)
	}
	if base != nil {
		if err := checkScope(base, head, selections).err(); err != nil {
			return nil, refused(err)
		}
	}
	var all []Job
	for _, s := range selections {
		jobs, err := head.expand(s.keys, s.scenarios)
		if err != nil {
			return nil, err
		}
		if base != nil {
			published, err := base.expand(s.keys, s.scenarios)
			if err != nil {
				return nil, err
			}
			if jobs, err = appended(published, jobs); err != nil {
				return nil, refused(Problems{c.problem(s.line, "%v", err)})
			}
		}
		all = append(all, jobs...)
	}
	return all, nil
}

// selections gives each config and scenario to the first entry that names it.
func (c *Changelog) selections(added []entry, master *Master) ([]selection, error) {
	var all []selection
	taken := map[string][]string{}
	for _, e := range added {
		keys, err := match(master.keys, e.Keys, stars)
		if err != nil {
			return nil, Problems{c.problem(e.line, "%v", err)}
		}
		if e.EvalsOnly || e.AllEvals {
			continue
		}
		for _, key := range keys {
			scenarios := slices.DeleteFunc(slices.Clone(allScenarios), func(s string) bool {
				return slices.Contains(taken[key], s) || e.Scenarios != nil && !slices.Contains(e.Scenarios, s)
			})
			if len(scenarios) == 0 {
				continue
			}
			taken[key] = append(taken[key], scenarios...)
			at := slices.IndexFunc(all, func(s selection) bool { return s.line == e.line && slices.Equal(s.scenarios, scenarios) })
			if at < 0 {
				at, all = len(all), append(all, selection{line: e.line, scenarios: scenarios})
			}
			all[at].keys = append(all[at].keys, key)
		}
	}
	return all, nil
}
