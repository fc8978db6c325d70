package tokenizer

// A byte-level vocabulary spells each byte as a printable character: itself if it is one
// in Latin-1, and otherwise the next unused code point from U+0100. Here the vocabulary is
// turned back into bytes once, so that no text has to be spelled that way.

// byteOf gives the byte that a character spells, or -1.
var byteOf = func() (table [256 + 68]int16) {
	spare := 256
	for b := range int16(256) {
		if b > ' ' && b < 0x7F || b > 0xA0 && b != 0xAD {
			table[b] = b
		} else {
			table[b], table[spare] = -1, b
			spare++
		}
	}
	return table
}()

// appendBytes appends the bytes that token spells. A token with a character outside the
// alphabet spells none: it is appended as it is, and ok is false.
func appendBytes(dst []byte, token string) (_ []byte, ok bool) {
	start := len(dst)
	for _, r := range token {
		if int(r) >= len(byteOf) || byteOf[r] < 0 {
			return append(dst[:start], token...), false
		}
		dst = append(dst, byte(byteOf[r]))
	}
	return dst, true
}
