package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
)

const (
	maxDatasetFile = 64 << 30
	maxListing     = 64 << 20
)

// DatasetFile returns the path of one file of a dataset repository, which it downloads
// unless the cache has it. The file may be up to 64 GiB.
func (c Client) DatasetFile(ctx context.Context, dataset, file string) (string, error) {
	repo, err := c.open(datasets, dataset)
	if err != nil {
		return "", err
	}
	if !isInside(file) {
		return "", fmt.Errorf("%s: %q is not the name of a file in a repository", repo, file)
	}
	if err := repo.fetch(ctx, file, maxDatasetFile); errors.Is(err, errNoFile) {
		return "", fmt.Errorf("%s: file %q %w", repo, file, ErrNotFound)
	} else if err != nil {
		return "", err
	}
	return repo.path(file), nil
}

// DatasetFiles lists the files of a dataset repository, sorted, with slashes between
// folders. When the hub is out of reach or the client is offline, it lists the cached ones.
func (c Client) DatasetFiles(ctx context.Context, dataset string) ([]string, error) {
	repo, err := c.open(datasets, dataset)
	if err != nil {
		return nil, err
	}
	var files []string
	cached := repo.listCached()
	c.Optional = c.Optional || len(cached) > 0
	err = c.retry(ctx, func() (err error) {
		files, err = repo.list(ctx)
		return err
	})
	if len(cached) > 0 && (errors.Is(err, ErrOffline) || errors.Is(err, ErrUnreachable)) {
		files, err = cached, nil
	}
	slices.Sort(files)
	return files, err
}

func (r *repo) list(ctx context.Context) ([]string, error) {
	reply, err := r.ask(ctx, http.MethodGet, "/api/"+string(r.kind)+"/"+r.name+"/revision/"+url.PathEscape(r.version()))
	if errors.Is(err, errNoFile) {
		return nil, r.missing()
	} else if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var listing struct {
		Siblings []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxListing)).Decode(&listing); err != nil {
		return nil, fmt.Errorf("%s: reading its list of files: %w", r, err)
	}
	var files []string
	for _, file := range listing.Siblings {
		if isInside(file.Name) {
			files = append(files, file.Name)
		}
	}
	return files, nil
}

func (r *repo) listCached() (files []string) {
	_ = fs.WalkDir(os.DirFS(r.snapshot()), ".", func(file string, _ fs.DirEntry, _ error) error {
		if r.has(file) {
			files = append(files, file)
		}
		return nil
	})
	return files
}
