package wire

import (
	"strings"

	"github.com/valyala/fasthttp"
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
			b.header = append(b.header, [2]string{fasthttp.HeaderProxyAuthorization, "Basic " + basicCredentials(user)})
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
func (b *headBuilder) appendHead(dst []byte, method, path string, extra [][2]string, size int) []byte {
	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	header := &request.Header
	header.SetMethod(method)
	header.SetRequestURI(b.origin + path)
	header.SetNoDefaultContentType(true)
	if size > 0 || method == fasthttp.MethodPost {
		header.SetContentType("application/json")
		header.SetContentLength(size)
	}
	for _, fields := range [...][][2]string{b.header, extra} {
		for _, field := range fields {
			header.Set(field[0], field[1])
		}
	}
	return header.AppendBytes(dst)
}

// window returns the next bytes of a request of which sent bytes have gone, as many as fit in
// buf, and whether they are the last. Thousands of requests can share one buffer this way,
// and each window still leaves in a single write or a few full TLS records.
func (b *headBuilder) window(buf []byte, req *Request, sent int) (next []byte, last bool) {
	size := 0
	for _, piece := range req.Body {
		size += len(piece)
	}
	head := b.appendHead(buf[:0], fasthttp.MethodPost, req.Path, req.Header, size)
	n := copy(buf, head[min(sent, len(head)):])
	skip := max(sent-len(head), 0)
	for _, piece := range req.Body {
		if n == len(buf) {
			break
		}
		n += copy(buf[n:], piece[min(skip, len(piece)):])
		skip = max(skip-len(piece), 0)
	}
	return buf[:n], sent+n == len(head)+size
}
