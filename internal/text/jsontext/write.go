// Package jsontext has what encoding/json lacks: it splits a long file into objects, writes JSON
// in pieces or with ordered keys, and names the differences between two values by their keys.
package jsontext

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Compact returns a value's JSON, in which <, > and & stay as they are. The value must marshal.
func Compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}

// Escape returns text as the inside of a JSON string.
func Escape(text string) string {
	quoted := Compact(text)
	return quoted[1 : len(quoted)-1]
}

// JoinIDs returns token ids as the inside of a JSON array.
func JoinIDs(ids []int) string {
	var joined strings.Builder
	joined.Grow(len(ids) * 7)
	var digits [20]byte
	for i, id := range ids {
		if i > 0 {
			joined.WriteByte(',')
		}
		joined.Write(strconv.AppendInt(digits[:0], int64(id), 10))
	}
	return joined.String()
}
