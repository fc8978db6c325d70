package picture

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"strings"
	"testing"
)

func TestEveryNumberGivesAValidImageWithOtherPixels(t *testing.T) {
	for _, size := range []image.Point{{64, 64}, {65, 64}, {113, 70}, {64, 333}, {320, 180}} {
		maker, seen := NewMaker(size, 7), map[[32]byte]int{}
		for bit := range 57 { // the last is the number 0, as far as it is spelled
			data, ok := strings.CutPrefix(strings.Join(maker.URL(1<<bit), ""), "data:image/jpeg;base64,")
			file, err := base64.StdEncoding.Strict().DecodeString(data)
			if !ok || err != nil {
				t.Fatalf("%v: no data URL: %v", size, err)
			}
			decoded, err := jpeg.Decode(strings.NewReader(string(file)))
			if err != nil || decoded.Bounds().Size() != size {
				t.Fatalf("%v: %v", size, err)
			}
			pixels := image.NewRGBA(decoded.Bounds())
			draw.Draw(pixels, pixels.Rect, decoded, image.Point{}, draw.Src)
			sum := sha256.Sum256(pixels.Pix)
			if earlier, ok := seen[sum]; ok {
				t.Errorf("%v: bits %d and %d give the same pixels", size, earlier, bit)
			}
			seen[sum] = bit
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]string{
		"1280x720": "1280x720", "640 X 480": "640x480", "64×8192": "64x8192", "224": "224x224",
		"63x64": "from 64 to 8192", "99999999999999999999x64": "from 64 to 8192", "720p": "such as", "": "such as", "-64x64": "such as",
	} {
		size, err := ParseSize(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = FormatSize(size)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func BenchmarkURL(b *testing.B) {
	maker := NewMaker(image.Pt(1024, 1024), 1)
	b.ReportAllocs()
	for number := uint64(0); b.Loop(); number++ {
		maker.URL(number)
	}
}
