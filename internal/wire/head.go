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
func (r *Response) readHead(p []byte) []byte {
	line, rest, complete := bytes.Cut(p, []byte("\n"))
	r.headSize += len(p) - len(rest)
	if !r.Keep(&r.headText, line[:min(len(line), maxHead)]) {
		return nil
	}
	head := r.headText.Bytes()
	blank := len(head) == 0 || string(head) == "\r"
	switch n := min(len(head), len(httpPrefix)); {
	case !blank && head[0] == tlsAlert:
		r.Fail(KindMalformed, "the server speaks TLS: use https:// in the URL")
	case !blank && string(head[:n]) != httpPrefix[:n]:
		r.Fail(KindMalformed, "the reply is not HTTP/1.1: check the URL's port and scheme")
	case r.headSize > maxHead:
		r.Fail(KindTooLarge, "the reply's headers are longer than 64 KiB")
	case complete && blank:
		r.Release(&r.headText) // a stray line break left by the previous reply
	case complete:
		r.endHeadLine()
	}
	return rest
}

// endHeadLine ends the line with CRLF, even if the server sent a bare LF.
func (r *Response) endHeadLine() {
	ending := crlf
	if bytes.HasSuffix(r.headText.Bytes(), crlf[:1]) {
		ending = crlf[1:]
	}
	if r.Keep(&r.headText, ending) && bytes.HasSuffix(r.headText.Bytes(), []byte("\r\n\r\n")) {
		r.parseHead()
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
		value = bytes.TrimSpace(value)
		identity := bytes.EqualFold(value, []byte("identity"))
		switch {
		case bytes.EqualFold(name, []byte(fasthttp.HeaderTrailer)):
			continue
		case bytes.EqualFold(name, []byte(fasthttp.HeaderTransferEncoding)) && identity:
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

func (r *Response) parseHead() {
	parser, _ := headParsers.Get().(*headParser)
	defer headParsers.Put(parser)
	if err := parser.parse(r.headText.Bytes()); err != nil {
		// The parser's message would quote the headers, cookies and all.
		r.Fail(KindMalformed, "the reply's status line or headers are not valid HTTP")
		return
	}
	r.Release(&r.headText)
	status := parser.header.StatusCode()
	if interim := status/100 == 1 && status != fasthttp.StatusSwitchingProtocols; !interim {
		r.startBody(&parser.header)
	}
}

func (r *Response) startBody(header *fasthttp.ResponseHeader) {
	const chunked, unknown = -1, -2 // fasthttp's special lengths
	r.Status, r.spent = header.StatusCode(), header.ConnectionClose()
	r.llama = string(header.Server()) == "llama.cpp"
	if count := header.Peek("X-Compute-Tokens"); len(count) > 0 {
		tokens, _ := fasthttp.ParseUint(count)
		r.ComputeTokens = max(tokens, 0)
	}
	switch length := header.ContentLength(); {
	case r.Status < fasthttp.StatusOK:
		r.framing, r.spent = byLength, true
	case r.Status == fasthttp.StatusNoContent || r.Status == fasthttp.StatusNotModified:
		r.framing = byLength
	case length == chunked:
		r.framing = byChunks
	case length == unknown:
		r.framing, r.spent = byClose, true
	default:
		r.framing, r.left = byLength, length
	}

	encoding := header.ContentEncoding()
	compressed := len(encoding) > 0 && !bytes.EqualFold(encoding, []byte("identity"))
	if r.Status != fasthttp.StatusOK {
		r.ErrorPage, r.Location = true, string(header.Peek(fasthttp.HeaderLocation))
	}
	switch {
	case compressed && r.ErrorPage:
		r.cut("", "")
	case compressed:
		r.Fail(KindMalformed, fmt.Sprintf("the reply is compressed (%s), which hides when tokens were sent: "+
			"turn compression off in the server or proxy", encoding))
	case r.framing == byLength && r.left == 0:
		r.endBody()
	}
}
