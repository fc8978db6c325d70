package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/picture"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
)

const (
	maxImages = 256
	maxPixels = 1 << 28 // in one request
)

// An album gives each session pictures of its own. The zero value gives none.
type album struct {
	maker *picture.Maker
	count int
	size  string
	first uint64
}

// attachmentSettings identify what a workload sends besides text.
type attachmentSettings struct {
	Images    int    `json:"images,omitzero"`
	ImageSize string `json:"image_size,omitzero"`
	Tools     string `json:"tools,omitzero"` // a digest
}

// newAlbum takes the prompts' length so that, like their words, images differ between lengths under one salt.
func newAlbum(setup Setup, template prompt.Template, count int, size image.Point, isl int) (album, error) {
	if count == 0 && size == (image.Point{}) {
		return album{}, nil
	}
	count, size = cmp.Or(count, 1), cmp.Or(size, image.Pt(512, 512))
	switch err := picture.CheckSize(size); {
	case err != nil:
		return album{}, err
	case template != prompt.OnServer:
		return album{}, errors.New("images need Config.API chat, responses or messages")
	case count < 0 || count > maxImages:
		return album{}, fmt.Errorf("a request has from 0 to %d images, not %d", maxImages, count)
	case size.X*size.Y > maxPixels/count:
		return album{}, fmt.Errorf("%d images of %s are above the limit of %d pixels in a request", count, picture.FormatSize(size), maxPixels)
	}
	key := splitmix.Mix(splitmix.MixText(uint64(setup.Seed), setup.Salt), uint64(isl))
	return album{picture.NewMaker(size, key), count, picture.FormatSize(size), key}, nil
}

func (a album) settings(tools *Tools) attachmentSettings {
	return attachmentSettings{a.count, a.size, tools.digest()}
}

// parts returns a session's pictures.
func (a album) parts(index int, warmup bool) []protocol.Part {
	if warmup {
		index = ^index // -1, -2, …
	}
	var parts []protocol.Part
	for i := range a.count {
		parts = append(parts, protocol.Part{Image: a.maker.URL(a.first + uint64(index*a.count+i))})
	}
	return parts
}

// addTo returns a request with the session's pictures at the end of the user's last message.
func (a album) addTo(req Request, index int, warmup bool) Request {
	if a.count == 0 {
		return req
	}
	if req.chat = slices.Clone(req.messages()); req.chat == nil {
		req.chat = []protocol.Message{{Role: prompt.User, Content: req.Prompt}}
	}
	last := len(req.chat) - 1
	for last > 0 && req.chat[last].Role != prompt.User {
		last--
	}
	req.chat[last].Parts = slices.Concat(req.chat[last].Parts, a.parts(index, warmup))
	req.CachedTokens += int(req.cachedShare * float64(max(req.InputTokens-req.CachedTokens, 0)))
	if req.InputTokens > 0 {
		req.cachedShare = 0 // it is a share of the text alone
	}
	return req
}
