// Package hub finds a model's tokenizer files in the Hugging Face cache, or downloads them.
//
// The cache has the layout of Python's huggingface_hub, so each uses what the other has
// fetched. A repository is named "owner/name", or "owner/name@revision" for a branch, tag
// or commit other than main.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// Errors that [errors.Is] finds in those that a [Client] returns.
var (
	ErrNotFound    = errors.New("not found")
	ErrGated       = errors.New("gated")
	ErrOffline     = errors.New("not in the Hugging Face cache")
	ErrUnreachable = errors.New("cannot reach the hub")
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultTimeout  = 10 * time.Second

	maxTokenizerFile = 512 << 20
	maxTokenFile     = 64 << 10

	configFile = "tokenizer_config.json"
)

var (
	// A tokenizer needs the first of these that the repository has.
	vocabularyFiles = []string{"tokenizer.json", "tiktoken.model"}
	optionalFiles   = []string{configFile, "chat_template.jinja", "chat_template.json", "special_tokens_map.json"}
)

// A Client reads the cache and the hub. It is safe for concurrent use, and several
// processes may share a cache.
type Client struct {
	Cache    string // the folder that holds models--owner--name; required
	Endpoint string // empty means https://huggingface.co
	Token    string // sent to Endpoint, and never to a host that it redirects to
	Offline  bool   // use only the cache

	// Complete asks the hub for the files that a cached tokenizer may lack, such as a chat
	// template left out of a partial download. Otherwise a usable copy is used as it is.
	Complete bool

	// Timeout is the longest silence allowed, before a reply or within one. Zero means 10 s.
	Timeout time.Duration
	// ReplyTimeout, if set, takes the place of Timeout until a reply starts.
	ReplyTimeout time.Duration

	// Retries is how often a request is made again after a network error or a status such as 429
	// or 503. It waits as long as the hub asks, or else 1, 2, 4 and then 8 s.
	Retries int
	// Optional says that the caller can do without the hub. Only one that answers is then tried
	// again: twice at most, and not after a wait of over 10 s.
	Optional bool
	// OnRetry, if set, is called before each wait.
	OnRetry func(cause error, wait time.Duration)

	// Transport makes the requests. Nil means [http.DefaultTransport], which honours
	// HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
	Transport http.RoundTripper

	// OnDownload, if set, is called as each download starts. The size is -1 if unknown.
	OnDownload func(file string, size int64)
}

// FromEnv returns a client set up as huggingface_hub would be: by HF_HOME, HF_HUB_CACHE,
// HF_ENDPOINT, HF_HUB_OFFLINE and HF_TOKEN, or else the token that "hf auth login" saved.
// It also reads HF_HUB_DISABLE_IMPLICIT_TOKEN, HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT,
// and has 5 retries.
func FromEnv() Client {
	caches := cmp.Or(envPath("XDG_CACHE_HOME"), expandHome("~/.cache"))
	home := cmp.Or(envPath("HF_HOME"), filepath.Join(caches, "huggingface"))
	client := Client{
		Cache:        cmp.Or(envPath("HF_HUB_CACHE"), envPath("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")),
		Endpoint:     os.Getenv("HF_ENDPOINT"),
		Token:        strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))),
		Offline:      isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		Retries:      defaultRetries,
		Timeout:      envSeconds("HF_HUB_DOWNLOAD_TIMEOUT"),
		ReplyTimeout: envSeconds("HF_HUB_ETAG_TIMEOUT"),
	}
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		client.Token = ""
	} else if client.Token == "" {
		// Most users have saved no token, and public models need none.
		saved, _ := files.Read(cmp.Or(envPath("HF_TOKEN_PATH"), filepath.Join(home, "token")), maxTokenFile)
		client.Token = strings.TrimSpace(string(saved))
	}
	return client
}

var variableInPath = regexp.MustCompile(`\$\w+|\$\{\w+\}`)

// envPath leaves the name of a variable that is not set, as Python does.
func envPath(variable string) string {
	return variableInPath.ReplaceAllStringFunc(expandHome(os.Getenv(variable)), func(name string) string {
		if value, ok := os.LookupEnv(strings.Trim(name, "${}")); ok {
			return value
		}
		return name
	})
}

// envSeconds returns zero, and so the default, for what is not a whole number.
func envSeconds(variable string) time.Duration {
	seconds, _ := strconv.ParseUint(strings.TrimSpace(os.Getenv(variable)), 10, 31)
	return time.Duration(seconds) * time.Second
}

func expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		home = os.TempDir() // a container's user may have no home
	}
	return filepath.Join(home, path[1:])
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(value))
}

// Tokenizer returns a folder that holds the model's tokenizer, for tokenizer.Load. It looks
// in the cache first. It downloads nothing but the tokenizer's files, of up to 512 MiB each.
func (c Client) Tokenizer(ctx context.Context, model string) (string, error) {
	repo, err := c.open(models, model)
	if err != nil {
		return "", err
	}
	if repo.hasAny(vocabularyFiles) && (c.Offline || repo.knows(configFile) && !c.Complete) {
		return repo.snapshot(), nil
	}
	repo.client.Optional = c.Optional || repo.hasAny(vocabularyFiles)
	err = repo.fetchTokenizer(ctx)
	if err != nil && (ctx.Err() != nil || !repo.hasAny(vocabularyFiles)) {
		return "", err
	}
	return repo.snapshot(), nil // a partial copy is better than none
}

// fetchTokenizer takes the vocabulary last, so that an interrupted download never looks whole.
func (r *repo) fetchTokenizer(ctx context.Context) error {
	var absent []string
	for _, file := range optionalFiles {
		if err := r.fetch(ctx, file, maxTokenizerFile); errors.Is(err, errNoFile) {
			absent = append(absent, file)
		} else if err != nil {
			return err
		}
	}
	for _, file := range vocabularyFiles {
		if err := r.fetch(ctx, file, maxTokenizerFile); err == nil {
			r.markAbsent(absent)
			return nil
		} else if !errors.Is(err, errNoFile) {
			return err
		}
	}
	if r.commit == "" {
		return r.missing()
	}
	return fmt.Errorf("%s: tokenizer %w: it has no %s; name the model that it was made from",
		r, ErrNotFound, strings.Join(vocabularyFiles, " or "))
}
