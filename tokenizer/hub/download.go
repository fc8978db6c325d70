package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	maxRedirects = 10
	commitHeader = "X-Repo-Commit"
)

var (
	errNoFile       = errors.New("no such file")
	checksumPattern = regexp.MustCompile(`\b[0-9a-f]{64}\b`)
)

// fetch makes sure that the snapshot has the file.
func (r *repo) fetch(ctx context.Context, file string, limit int64) error {
	return r.client.retry(ctx, func() error { return r.fetchOnce(ctx, file, limit) })
}

func (r *repo) fetchOnce(ctx context.Context, file string, limit int64) error {
	switch {
	case r.has(file):
		return nil
	case r.lacks(file):
		return errNoFile
	}
	path := r.route(file)
	reply, err := r.ask(ctx, http.MethodGet, path)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if r.current && cmp.Or(header(reply, commitHeader), r.commit) != r.commit {
		r.current = false // the branch has moved since the first file
		return r.fetchOnce(ctx, file, limit)
	}
	if err := r.save(file, reply, r.commitOf(ctx, reply, path), limit); err != nil {
		if _, local := errors.AsType[*fs.PathError](err); local {
			err = fmt.Errorf("%w; set HF_HUB_CACHE to a folder that can hold it", err)
		}
		return fmt.Errorf("%s: downloading %s: %w", r, file, err)
	}
	return nil
}

// route names the revision where that is as good as the commit, since a simple mirror serves no other.
func (r *repo) route(file string) string {
	version := r.version()
	if r.current {
		version = r.revision
	}
	path := "/" + r.name + "/resolve/" + url.PathEscape(version) + (&url.URL{Path: "/" + file}).EscapedPath()
	if r.kind == datasets {
		return "/datasets" + path
	}
	return path
}

// commitOf returns the commit that a file came from, or "". Some mirrors say it only in
// reply to HEAD, which is how huggingface_hub asks.
func (r *repo) commitOf(ctx context.Context, reply *http.Response, path string) string {
	if commit := cmp.Or(r.commit, header(reply, commitHeader)); commit != "" {
		return commit
	}
	head, err := r.ask(ctx, http.MethodHead, path)
	if err != nil {
		return ""
	}
	defer head.Body.Close()
	return header(head, commitHeader)
}

func (r *repo) save(file string, reply *http.Response, commit string, limit int64) error {
	tooLarge := fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	if reply.ContentLength > limit {
		return tooLarge
	}
	if commit == "" && strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html") {
		return errors.New("the reply is a web page; check HF_ENDPOINT and the proxy")
	}
	if err := r.pin(commit); err != nil {
		return err
	}
	if r.client.OnDownload != nil {
		r.client.OnDownload(file, reply.ContentLength)
	}
	checksum := checksumPattern.FindString(header(reply, "X-Linked-Etag"))
	err := r.store(file, http.MaxBytesReader(nil, reply.Body, limit), checksum)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	}
	return err
}

// header looks back through redirects: the hub describes a file, and another host serves it.
func header(reply *http.Response, name string) string {
	for ; reply != nil; reply = reply.Request.Response {
		if value := reply.Header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// ask returns only a reply with status 200.
func (r *repo) ask(ctx context.Context, method, path string) (*http.Response, error) {
	if r.client.Offline {
		return nil, fmt.Errorf("%s: %w at %s, and HF_HUB_OFFLINE forbids a download", r, ErrOffline, r.client.Cache)
	}
	target, err := url.Parse(strings.TrimRight(cmp.Or(r.client.Endpoint, defaultEndpoint), "/") + path)
	if err != nil || target.Host == "" {
		return nil, errors.New("HF_ENDPOINT must be a URL such as " + defaultEndpoint)
	}
	watch := newWatchdog(ctx, target.Host, cmp.Or(r.client.ReplyTimeout, r.client.Timeout, defaultTimeout))
	request := (&http.Request{Method: method, URL: target, Header: http.Header{"User-Agent": {"loadgen"}}}).WithContext(watch.ctx)
	if r.client.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.client.Token)
	}
	client := http.Client{Transport: r.client.Transport, CheckRedirect: keepTokenHome}
	reply, err := client.Do(request)
	if err != nil {
		defer watch.stop()
		return nil, fmt.Errorf("%s: %w", r, watch.explain(err))
	}
	watch.patience = cmp.Or(r.client.Timeout, defaultTimeout)
	reply.Body = watchedBody{reply.Body, watch}
	if reply.StatusCode != http.StatusOK {
		_ = reply.Body.Close()
		return nil, r.refusal(reply)
	}
	return reply, nil
}

// keepTokenHome is stricter than net/http, which trusts subdomains and other ports.
func keepTokenHome(next *http.Request, via []*http.Request) error {
	if home := via[0].URL; next.URL.Scheme != home.Scheme || next.URL.Host != home.Host {
		next.Header.Del("Authorization")
	}
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

func (r *repo) refusal(reply *http.Response) error {
	switch status, code := reply.StatusCode, reply.Header.Get("X-Error-Code"); {
	case code == "RepoNotFound":
		return r.missing()
	case code == "RevisionNotFound":
		return fmt.Errorf("%s: revision %q %w", r, r.version(), ErrNotFound)
	case code == "GatedRepo" && r.client.Token == "":
		return fmt.Errorf("%s is %w: accept its terms on the hub, and set HF_TOKEN", r, ErrGated)
	case code == "GatedRepo":
		return fmt.Errorf("%s is %w, and the token has no access: accept its terms on the hub, or check HF_TOKEN", r, ErrGated)
	case status == http.StatusNotFound:
		return errNoFile
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%s is %w, private or missing (HTTP %d): check the name and HF_TOKEN", r, ErrGated, status)
	default:
		return busy(reply, fmt.Errorf("%s: %w: it answered HTTP %d", r, ErrUnreachable, status))
	}
}

func (r *repo) missing() error {
	return fmt.Errorf("%s %w on the hub: check the name, or set HF_TOKEN if it is private", r, ErrNotFound)
}

// A watchdog ends a request that falls silent, however long it has been making progress.
type watchdog struct {
	parent, ctx context.Context
	cancel      context.CancelFunc
	timer       *time.Timer
	patience    time.Duration
	host        string
}

func newWatchdog(parent context.Context, host string, patience time.Duration) *watchdog {
	ctx, cancel := context.WithCancel(parent)
	return &watchdog{parent, ctx, cancel, time.AfterFunc(patience, cancel), patience, host}
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel()
}

func (w *watchdog) explain(err error) error {
	if w.parent.Err() != nil {
		return w.parent.Err()
	}
	if w.ctx.Err() != nil {
		err = fmt.Errorf("no answer for %v", w.patience)
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // a redirect's URL carries a signature
	}
	return transient{error: fmt.Errorf("%w at %s: %w", ErrUnreachable, w.host, err)}
}

type watchedBody struct {
	body  io.ReadCloser
	watch *watchdog
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.watch.timer.Reset(b.watch.patience)
	n, err := b.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.watch.explain(err)
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.watch.stop()
	return b.body.Close()
}
