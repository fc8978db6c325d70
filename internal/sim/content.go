package sim

import (
	"cmp"
	"encoding/base64"
	"image"
	_ "image/jpeg" // for its size
	_ "image/png"
	"strings"

	"github.com/tidwall/gjson"
)

// imageMark stands in a prompt's text where an image's tokens go.
const imageMark = "\x00image\x00"

// A content gathers the images of a chat, whose text it spells.
type content struct{ images []string }

// text spells a message of any API, or a part of one.
func (c *content) text(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	var texts []string
	for key, inner := range value.ForEach {
		switch key.Str {
		case "image_url", "source":
			c.images = append(c.images, cmp.Or(inner.Str, inner.Get("url").Str, inner.Get("data").Str))
			texts = append(texts, imageMark)
		case "input":
			texts = append(texts, inner.Raw)
		case "", "content", "text", "output", "tool_calls", "function", "arguments": // a list's items have no key
			if inner.Type == gjson.String || inner.Type == gjson.JSON {
				texts = append(texts, c.text(inner))
			}
		}
	}
	return strings.Join(texts, "\n")
}

// imageIDs returns a token for each patch of 28×28 pixels, as Qwen2-VL has, or 256 where the size
// is unknown. They depend on all of the image, so only the same image hits the cache.
func imageIDs(url string) []int {
	const patch, mostPatches = 28, 1 << 17
	count := 256
	data := base64.NewDecoder(base64.StdEncoding, strings.NewReader(url[strings.IndexByte(url, ',')+1:]))
	if size, _, err := image.DecodeConfig(data); err == nil {
		count = min((size.Width+patch-1)/patch*((size.Height+patch-1)/patch), mostPatches)
	}
	ids, id := make([]int, count), wordID(url)
	for i := range ids {
		ids[i] = id
	}
	return ids
}
