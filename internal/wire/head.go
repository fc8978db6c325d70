package wire

import (
	"bufio"
	"bytes"
	"fmt"
	"sync"

	"github.com/valyala/fasthttp"
)

const (
	httpPrefix = "HTTP/1."
	tlsAlert   = 0x15
)

var crlf = []byte("\r\n")

// readHead takes one line of the head from p, and returns the rest.
func (d *decoder) readHead(p []byte) []byte {
	line, rest, complete := bytes.Cut(p, []byte("\n"))
	if d.headSize += len(p) - len(rest); !d.keep(&d.whole, line[:min(len(line), maxHead)]) {
		return nil
	}
	head := d.whole.bytes()
	blank := len(head) == 0 || string(head) == "\r"
	switch n := min(len(head), len(httpPrefix)); {
	case !blank && head[0] == tlsAlert:
		d.fail(KindMalformed, "the server speaks TLS: use https:// in the URL")
	case !blank && string(head[:n]) != httpPrefix[:n]:
		d.fail(KindMalformed, "the reply is not HTTP/1.1: check the URL's port and scheme")
	case d.headSize > maxHead:
		d.fail(KindTooLarge, "the reply's headers are longer than 64 KiB")
	case complete && blank:
		d.whole.release(d.held) // a stray line break left by the previous reply
	case complete:
		d.endHeadLine()
	}
	return rest
}

// endHeadLine ends the line with CRLF, even if the server sent a bare LF.
func (d *decoder) endHeadLine() {
	ending := crlf
	if bytes.HasSuffix(d.whole.bytes(), crlf[:1]) {
		ending = crlf[1:]
	}
	if d.keep(&d.whole, ending) && bytes.HasSuffix(d.whole.bytes(), []byte("\r\n\r\n")) {
		d.parseHead()
	}
}

type headParser struct {
	head   []byte
	source bytes.Reader
	reader *bufio.Reader
	header fasthttp.ResponseHeader
}

var headParsers = sync.Pool{New: func() any { return new(headParser) }}

func (p *headParser) parse(head []byte) error {
	if p.reader == nil || p.reader.Size() < len(head) {
		p.reader = bufio.NewReaderSize(nil, 2*len(head))
	}
	p.head = appendTolerated(p.head[:0], head)
	p.source.Reset(p.head)
	p.reader.Reset(&p.source)
	return p.header.Read(p.reader)
}

// appendTolerated appends head without the harmless fields for which fasthttp would refuse it.
func appendTolerated(dst, head []byte) []byte {
	var length []byte
	for line := range bytes.Lines(head) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimSpace(value); {
		case bytes.EqualFold(name, []byte(fasthttp.HeaderTrailer)):
			continue
		case bytes.EqualFold(name, []byte(fasthttp.HeaderTransferEncoding)) && bytes.EqualFold(value, []byte("identity")):
			continue
		case bytes.EqualFold(name, []byte(fasthttp.HeaderContentLength)):
			if length != nil && bytes.Equal(value, length) {
				continue
			}
			length = value
		}
		dst = append(dst, line...)
	}
	return dst
}

func (d *decoder) parseHead() {
	parser, _ := headParsers.Get().(*headParser)
	defer headParsers.Put(parser)
	if err := parser.parse(d.whole.bytes()); err != nil {
		// The parser's message would quote the headers, cookies and all.
		d.fail(KindMalformed, "the reply's status line or headers are not valid HTTP")
		return
	}
	d.whole.release(d.held)
	status := parser.header.StatusCode()
	if interim := status/100 == 1 && status != fasthttp.StatusSwitchingProtocols; !interim {
		d.startBody(&parser.header)
	}
}

func (d *decoder) startBody(header *fasthttp.ResponseHeader) {
	const chunked, unknown = -1, -2 // fasthttp's special lengths
	d.status, d.spent = header.StatusCode(), header.ConnectionClose()
	d.llama = string(header.Server()) == "llama.cpp"
	switch length := header.ContentLength(); {
	case d.status < fasthttp.StatusOK:
		d.framing, d.spent = byLength, true
	case d.status == fasthttp.StatusNoContent || d.status == fasthttp.StatusNotModified:
		d.framing = byLength
	case length == chunked:
		d.framing = byChunks
	case length == unknown:
		d.framing, d.spent = byClose, true
	default:
		d.framing, d.left = byLength, length
	}

	encoding := header.ContentEncoding()
	compressed := d.content != verbatim && len(encoding) > 0 && !bytes.EqualFold(encoding, []byte("identity"))
	if d.content != verbatim && d.status != fasthttp.StatusOK {
		d.content, d.location = page, string(header.Peek(fasthttp.HeaderLocation))
	}
	switch {
	case compressed && d.content == page:
		d.failWithPage()
	case compressed:
		d.fail(KindMalformed, fmt.Sprintf("the reply is compressed (%s), which hides when tokens were sent: "+
			"turn compression off in the server or proxy", excerpt(encoding)))
	case d.framing == byLength && d.left == 0:
		d.endBody()
	}
}
