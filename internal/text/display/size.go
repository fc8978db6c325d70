package display

import (
	"cmp"
	"fmt"
	"image"
	"regexp"
	"strconv"
)

var sizePattern = regexp.MustCompile(`^\s*(\d+)(?:\s*[xX×*]\s*(\d+))?\s*$`)

// ParseSize reads a width and a height, such as 1280x720, or the side of a square.
func ParseSize(text string) (size image.Point, err error) {
	match := sizePattern.FindStringSubmatch(text)
	if match != nil {
		size.X, _ = strconv.Atoi(match[1]) // too large a number becomes the largest
		size.Y, _ = strconv.Atoi(cmp.Or(match[2], match[1]))
	}
	if size.X == 0 || size.Y == 0 {
		return size, fmt.Errorf("%.40q is not a width and a height, such as 1280x720", text)
	}
	return size, nil
}
