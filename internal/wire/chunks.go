package wire

type chunkState uint8

const (
	sizeStart chunkState = iota
	inSize
	inExtension // the rest of the size line
	inData
	afterData
	trailerStart
	inTrailer

	chunksEnded
	chunksBroken
	chunksTooLarge
)

// A chunkReader undoes HTTP's chunked transfer encoding. It hands over data as it comes,
// without waiting for the end of a chunk, and accepts a bare LF for CRLF.
type chunkReader struct {
	left     int64 // of the chunk's data
	overhead int32 // framing bytes since the last data
	state    chunkState
}

// next returns the first run of data in p, if there is one, and what follows it.
func (c *chunkReader) next(p []byte) (data, rest []byte) {
	for i, b := range p {
		if c.state == inData {
			end := i + int(min(c.left, int64(len(p)-i)))
			c.left -= int64(end - i)
			if c.left == 0 {
				c.state, c.overhead = afterData, 0
			}
			return p[i:end], p[end:]
		}
		c.state = c.step(b)
		c.overhead++
		if c.overhead > maxHead {
			c.state = chunksTooLarge
		}
		if c.state >= chunksEnded {
			return nil, p[i+1:]
		}
	}
	return nil, nil
}

// step returns the state that follows a byte of framing.
func (c *chunkReader) step(b byte) chunkState {
	switch c.state {
	case sizeStart, inSize:
		if digit, ok := hexDigit(b); ok && c.left < 1<<56 {
			c.left = c.left<<4 | int64(digit)
			return inSize
		}
		if c.state == sizeStart || !endsSize(b) {
			return chunksBroken
		}
		fallthrough
	case inExtension:
		switch {
		case b != '\n':
			return inExtension
		case c.left == 0:
			return trailerStart
		}
		return inData
	case afterData:
		return lineBreak(b, afterData, sizeStart, chunksBroken)
	case trailerStart:
		return lineBreak(b, trailerStart, chunksEnded, inTrailer)
	default:
		return lineBreak(b, inTrailer, trailerStart, inTrailer)
	}
}

func endsSize(b byte) bool { return b == '\r' || b == '\n' || b == ';' || b == ' ' || b == '\t' }

func lineBreak(b byte, onCR, onLF, otherwise chunkState) chunkState {
	switch b {
	case '\r':
		return onCR
	case '\n':
		return onLF
	}
	return otherwise
}

func hexDigit(b byte) (value byte, ok bool) {
	if b-'0' < 10 {
		return b - '0', true
	}
	letter := b | 0x20 - 'a'
	return letter + 10, letter < 6
}
