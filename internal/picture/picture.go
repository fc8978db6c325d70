// Package picture makes JPEG images that all differ, without encoding each.
//
// A JPEG with a restart marker after every tile of 16×16 pixels is a row of tiles that were each
// encoded alone. So a few tiles of noise are encoded once. An image's first tiles spell its number,
// and the rest lie in memory that all share.
package picture

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

const (
	tileSide         = 16
	minSide, maxSide = 64, 8192
	// numberTiles spell 56 bits. Each byte takes two tiles in a row, since the edge may crop one.
	numberTiles = 14
)

// ParseSize reads a size that a Maker can make.
func ParseSize(text string) (image.Point, error) {
	size, err := display.ParseSize(text)
	return size, cmp.Or(err, CheckSize(size))
}

// FormatSize is the opposite of ParseSize.
func FormatSize(size image.Point) string { return fmt.Sprintf("%dx%d", size.X, size.Y) }

// CheckSize returns an error unless a Maker can make images of that size.
func CheckSize(size image.Point) error {
	if min(size.X, size.Y) < minSide || max(size.X, size.Y) > maxSide {
		return fmt.Errorf("an image's sides are from %d to %d pixels, not %s", minSide, maxSide, FormatSize(size))
	}
	return nil
}

// A Maker makes images of one size. It is safe for concurrent use.
type Maker struct {
	// All are in base64 and, but for the tail, a multiple of three bytes, so that they can be joined.
	head, tail string
	tiles      [8][256]string // by the restart marker that they start with
}

// NewMaker returns a maker whose images depend only on the arguments. The size must pass CheckSize.
func NewMaker(size image.Point, key uint64) *Maker {
	random := rand.New(rand.NewPCG(key, 0))
	var header []byte
	var tiles [256][]byte
	for i := range tiles {
		for len(tiles[i])%3 != 1 { // a marker adds two bytes
			header, tiles[i] = noise(random)
		}
	}
	appendTile := func(b []byte, marker, tile int) []byte {
		return append(append(b, 0xff, 0xd0+byte(marker%8)), tiles[tile]...)
	}
	encode := base64.StdEncoding.EncodeToString
	m := &Maker{head: "data:image/jpeg;base64," + encode(opening(header, tiles[0], size))}
	for marker := range m.tiles {
		for tile := range tiles {
			m.tiles[marker][tile] = encode(appendTile(nil, marker, tile))
		}
	}
	var tail []byte
	columns, rows := (size.X+tileSide-1)/tileSide, (size.Y+tileSide-1)/tileSide
	for marker := numberTiles; marker < columns*rows-1; marker++ {
		tail = appendTile(tail, marker, int(random.Uint64()%256))
	}
	m.tail = encode(append(tail, 0xff, 0xd9))
	return m
}

// noise encodes one tile, and returns the file's header and the tile's own bytes.
func noise(random *rand.Rand) (header, tile []byte) {
	pixels := image.NewRGBA(image.Rect(0, 0, tileSide, tileSide))
	for word := range slices.Chunk(pixels.Pix, 4) {
		binary.BigEndian.PutUint32(word, random.Uint32()|0xff)
	}
	var file bytes.Buffer
	_ = jpeg.Encode(&file, pixels, nil) // a buffer takes every write
	const scanHeader, endMarker = 14, 2
	start := bytes.Index(file.Bytes(), []byte("\xff\xda")) + scanHeader
	return file.Bytes()[:start], file.Bytes()[start : file.Len()-endMarker]
}

// opening turns a tile's header into a whole image's, and adds the first tile.
func opening(header, tile []byte, size image.Point) []byte {
	const restartEachTile, comment = "\xff\xdd\x00\x04\x00\x01", "\xff\xfe\x00"
	_, frame, _ := bytes.Cut(header, []byte("\xff\xc0"))
	binary.BigEndian.PutUint16(frame[3:], uint16(size.Y))
	binary.BigEndian.PutUint16(frame[5:], uint16(size.X))
	rest := slices.Concat([]byte(restartEachTile), header[2:], tile)
	padding := bytes.Repeat([]byte(" "), 3-len(rest)%3) // the six bytes before it are a multiple of three
	return slices.Concat(header[:2], []byte(comment), []byte{byte(2 + len(padding))}, padding, rest)
}

// URL returns the pieces of an image's data URL. Numbers that differ in their low 56 bits give different pixels.
func (m *Maker) URL(number uint64) []string {
	pieces := append(make([]string, 0, numberTiles+2), m.head)
	for i := range numberTiles {
		pieces = append(pieces, m.tiles[i%8][byte(number>>(i/2*8))])
	}
	return append(pieces, m.tail)
}
