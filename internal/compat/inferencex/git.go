package inferencex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Revision is a commit of a git repository.
type Revision struct {
	name   string // as it was given
	commit string
}

// FindRevision looks a name up in the repository that holds the file at path.
func FindRevision(ctx context.Context, path, name string) (Revision, error) {
	commit, err := git(ctx, path, "rev-parse", "--verify", "--end-of-options", name+"^{commit}")
	if err != nil {
		return Revision{}, fmt.Errorf("cannot find the revision %q in a git repository around %s: %w", name, path, err)
	}
	return Revision{name, strings.TrimSpace(string(commit))}, nil
}

// Changelog returns the changelog at path as it was. One that did not exist is empty.
func (r Revision) Changelog(ctx context.Context, path string) (*Changelog, error) {
	text, err := r.read(ctx, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseChangelog(r.label(path), string(text)), nil
}

// master returns the configs as they were. A config file that the revision lacks is left
// out; if it lacks the runners file, today's serves.
func (r Revision) master(ctx context.Context, files Files, today runners) (*Master, error) {
	master := &Master{configs: map[string]config{}, runners: today}
	files.Warn = nil // today's files have said it all
	for _, path := range files.Configs {
		text, err := r.read(ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := files.check(master.add(r.label(path), text)); err != nil {
			return nil, err
		}
	}
	if today.file == "" {
		return master, nil
	}
	text, err := r.read(ctx, today.file)
	if errors.Is(err, fs.ErrNotExist) {
		return master, nil
	} else if err != nil {
		return nil, err
	}
	var problems Problems
	master.runners, problems = parseRunners(r.label(today.file), text)
	return master, files.check(problems)
}

func (r Revision) label(path string) string { return path + "@" + r.name }

// read returns a file's text at the revision, or fs.ErrNotExist.
func (r Revision) read(ctx context.Context, path string) ([]byte, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	object := r.commit + ":./" + filepath.Base(path)
	size, err := git(ctx, path, "cat-file", "-s", object)
	if err != nil {
		return nil, errors.Join(fs.ErrNotExist, ctx.Err())
	}
	if n, _ := strconv.Atoi(strings.TrimSpace(string(size))); n > maxFileSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", r.label(path), maxFileSize>>20)
	}
	return blob(ctx, path, object)
}

// blob returns the text of an object in the repository that holds the file at path.
func blob(ctx context.Context, path, object string) ([]byte, error) {
	raw, err := git(ctx, path, "cat-file", "blob", object)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from git: %w", path, err)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// git runs in the folder of the file at path.
func git(ctx context.Context, path string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = filepath.Dir(path)
	output, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git says: %s", strings.TrimSpace(string(failure.Stderr)))
	}
	return output, err
}
