package wire

import (
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// A headBuilder writes the heads of requests.
type headBuilder struct {
	origin string // precedes the path in a request to a proxy
	header [][2]string
}

func newHeadBuilder(opts *Options, r *route) *headBuilder {
	b := &headBuilder{header: [][2]string{
		{fasthttp.HeaderHost, withoutZone(r.server.Host)},
		{fasthttp.HeaderUserAgent, "loadgen"},
		{fasthttp.HeaderAccept, "*/*"},
		{fasthttp.HeaderAcceptEncoding, "identity"}, // a compressor holds tokens back
	}}
	if r.forwarded() {
		b.origin = "http://" + withoutZone(r.server.Host)
		if user := r.proxy.User; user != nil {
			b.header = append(b.header, [2]string{fasthttp.HeaderProxyAuthorization, "Basic " + secret.Basic(user)})
		}
	}
	b.header = append(b.header, opts.Header...)
	return b
}

// withoutZone drops the zone of an IPv6 address, which means nothing to another machine.
func withoutZone(host string) string {
	if zone, end := strings.Index(host, "%"), strings.Index(host, "]"); 0 <= zone && zone < end {
		return host[:zone] + host[end:]
	}
	return host
}

// appendHead appends the head of a request whose body has the given size.
func (b *headBuilder) appendHead(dst []byte, path string, extra [][2]string, size int) []byte {
	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	header := &request.Header
	header.SetMethod(fasthttp.MethodPost)
	header.SetRequestURI(b.origin + path)
	header.SetNoDefaultContentType(true)
	header.SetContentType("application/json")
	header.SetContentLength(size)
	for _, fields := range [...][][2]string{b.header, extra} {
		for i, field := range fields {
			if i > 0 && field[0] == fields[i-1][0] {
				header.Add(field[0], field[1])
			} else {
				header.Set(field[0], field[1])
			}
		}
	}
	return header.AppendBytes(dst)
}

// An upload is a request on its way out. It is copied to the socket a window at a time, so
// thousands can share one buffer, and each window still leaves in a single write or a few full
// TLS records.
type upload struct {
	request    *Request
	sent       int
	head, body int // sizes, known from the first window on
	piece      int // of the body; those before it have gone
	pieceStart int // its offset in the body
}

// window fills buf with what comes next, and reports whether that is the last of it.
func (u *upload) window(buf []byte, heads *headBuilder) (next []byte, last bool) {
	req, n := u.request, 0
	if u.head == 0 {
		for _, piece := range req.Body {
			u.body += len(piece)
		}
	}
	if u.head == 0 || u.sent < u.head {
		head := heads.appendHead(buf[:0], req.Path, req.Header, u.body)
		u.head, n = len(head), copy(buf, head[u.sent:])
	}
	skip := max(u.sent-u.head, 0) - u.pieceStart
	for ; skip > 0 && skip >= len(req.Body[u.piece]); u.piece++ {
		skip -= len(req.Body[u.piece])
		u.pieceStart += len(req.Body[u.piece])
	}
	for i := u.piece; i < len(req.Body) && n < len(buf); i++ {
		n += copy(buf[n:], req.Body[i][skip:])
		skip = 0
	}
	return buf[:n], u.sent+n == u.head+u.body
}
