package dataset

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

const maxImageFile, maxImageFiles = 64 << 20, 2 << 30

// imageOf returns the URL or path in a part of a message, in any API's form, or "" if it is no image.
func imageOf(part gjson.Result) string {
	if source := part.Get("source"); part.Get("type").Str == "image" && source.Get("data").Exists() {
		return "data:" + source.Get("media_type").Str + ";base64," + source.Get("data").Str
	}
	if !strings.Contains(part.Get("type").Str, "image") {
		return ""
	}
	return cmp.Or(part.Get("image_url.url").Str, part.Get("image_url").Str, part.Get("source.url").Str,
		part.Get("image").Str, part.Get("url").Str, part.Get("path").Str)
}

// ImageFiles reads the image files that a dataset names, and holds each once.
type ImageFiles struct {
	Dir   string // the dataset's
	urls  map[string]string
	bytes int64
}

// url returns an image's URL, escaped for JSON. A file becomes a data URL.
func (f *ImageFiles) url(name string) (string, error) {
	if strings.HasPrefix(name, "data:") || strings.Contains(name, "://") {
		return jsontext.Escape(name), nil
	}
	if url, ok := f.urls[name]; ok {
		return url, nil
	}
	path := filepath.FromSlash(strings.ReplaceAll(name, `\`, "/"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Dir, path)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("the image %.200q is neither a URL nor a file, looked for from %s", name, f.Dir)
	}
	f.bytes += info.Size()
	if info.Size() > maxImageFile || f.bytes > maxImageFiles {
		return "", fmt.Errorf("%s is past the limit of %d MiB an image, or %d GiB in a run", path, maxImageFile>>20, maxImageFiles>>30)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	kind := http.DetectContentType(data)
	if !strings.HasPrefix(kind, "image/") {
		return "", fmt.Errorf("%s is not a JPEG, PNG, GIF, WebP or BMP image", path)
	}
	if f.urls == nil {
		f.urls = map[string]string{}
	}
	f.urls[name] = "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(data)
	return f.urls[name], nil
}
