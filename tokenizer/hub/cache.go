package hub

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // git's name for a file, which the cache uses too
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/files"
)

type kind string

const (
	models   kind = "models"
	datasets kind = "datasets"
)

var (
	namePattern   = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)
	commitPattern = regexp.MustCompile(`^\w+$`)
)

// A repo is one revision of a repository. Its folder in the cache holds:
//
//	refs/<revision>            the commit that the revision named when first fetched
//	blobs/<hash>               contents
//	snapshots/<commit>/<file>  links to blobs
//	.no_exist/<commit>/<file>  marks a file that the commit does not have
type repo struct {
	client         Client
	kind           kind
	name, revision string
	dir            string
	commit         string // empty until the cache or the hub has said
	current        bool   // the hub has just said that revision names commit
}

func (c Client) open(kind kind, id string) (*repo, error) {
	name, revision, pinned := strings.Cut(id, "@")
	if !pinned {
		revision = "main"
	}
	if !namePattern.MatchString(name) || strings.Contains(name, "--") || !isInside(revision) {
		return nil, fmt.Errorf("%q is not a name on the hub: write owner/name or owner/name@revision", id)
	}
	if c.Cache == "" {
		return nil, errors.New("hub.Client has no Cache folder")
	}
	r := &repo{client: c, kind: kind, name: name, revision: revision}
	r.dir = filepath.Join(c.Cache, string(kind)+"--"+strings.ReplaceAll(name, "/", "--"))
	ref, _ := files.Read(r.ref(), 1<<10) // without one, the hub will say
	if commit := strings.TrimSpace(string(ref)); commitPattern.MatchString(commit) {
		r.commit = commit
	}
	return r, nil
}

// isInside reports whether a slash-separated name stays within the folder it is joined to.
func isInside(name string) bool {
	return name != "." && fs.ValidPath(name) && filepath.IsLocal(filepath.FromSlash(name))
}

func (r *repo) String() string {
	id := strings.TrimSuffix(string(r.kind), "s") + " " + r.name
	if r.revision != "main" {
		id += "@" + r.revision
	}
	return id
}

// version stays with the cached commit. Moving a ref would hide the weights that other
// programs have cached under it.
func (r *repo) version() string { return cmp.Or(r.commit, r.revision) }

func (r *repo) ref() string             { return filepath.Join(r.dir, "refs", r.revision) }
func (r *repo) snapshot() string        { return filepath.Join(r.dir, "snapshots", r.version()) }
func (r *repo) path(file string) string { return filepath.Join(r.snapshot(), file) }

func (r *repo) absenceMark(file string) string {
	return filepath.Join(r.dir, ".no_exist", r.version(), file)
}

func (r *repo) has(file string) bool       { return isFile(r.path(file)) }
func (r *repo) hasAny(files []string) bool { return slices.ContainsFunc(files, r.has) }
func (r *repo) lacks(file string) bool     { return isFile(r.absenceMark(file)) }
func (r *repo) knows(file string) bool     { return r.has(file) || r.lacks(file) }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (r *repo) markAbsent(names []string) {
	for _, file := range names {
		_ = files.Write(r.absenceMark(file), nil) // the mark only saves a request
	}
}

// pin records which commit the revision names. A mirror that does not say leaves the
// snapshot under the revision's own name.
func (r *repo) pin(commit string) error {
	if r.commit != "" || !commitPattern.MatchString(commit) {
		return nil
	}
	if r.commit, r.current = commit, true; commit == r.revision {
		return nil
	}
	return files.Write(r.ref(), []byte(commit))
}

// store puts content in the snapshot, whole or not at all. A large file has a checksum.
func (r *repo) store(file string, content io.Reader, checksum string) error {
	blobs := filepath.Join(r.dir, "blobs")
	if err := errors.Join(os.MkdirAll(blobs, 0o755), os.MkdirAll(filepath.Dir(r.path(file)), 0o755)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(blobs, "*.incomplete")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	name, err := writeBlob(draft, content, checksum)
	if err = cmp.Or(err, draft.Chmod(0o644), draft.Close()); err != nil {
		return err
	}
	blob := filepath.Join(blobs, name)
	if err := os.Rename(draft.Name(), blob); err != nil {
		return err
	}
	return link(blob, r.path(file))
}

// writeBlob returns the hash by which the hub knows the content.
func writeBlob(blob *os.File, content io.Reader, checksum string) (string, error) {
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(blob, sum), content)
	if err != nil {
		return "", err
	}
	if checksum == "" {
		sum = sha1.New() //nolint:gosec // see the import
		fmt.Fprintf(sum, "blob %d\x00", size)
		_, err = io.Copy(sum, io.NewSectionReader(blob, 0, size))
	} else if hex.EncodeToString(sum.Sum(nil)) != checksum {
		err = errors.New("it does not match its checksum; try again")
	}
	return hex.EncodeToString(sum.Sum(nil)), err
}

// link moves the blob instead where there are no symbolic links, as on Windows by default.
func link(blob, path string) error {
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	if os.Symlink(target, path) == nil || isFile(path) {
		return nil
	}
	return os.Rename(blob, path)
}
