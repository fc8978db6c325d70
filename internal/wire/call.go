package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	callTimeout  = 30 * time.Second
	maxCallReply = 64 << 20
)

// Call makes one request that is no part of the load, on a connection of its own. It takes
// at most opts.Timeout, or 30 seconds if that is zero, and reads at most 64 MiB. A status
// other than 200 is not an error; [Explain] words it.
func Call(ctx context.Context, opts Options, method, path string, body []byte) (status int, reply []byte, err error) {
	if err := opts.validate(); err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, callTimeout))
	defer cancel()
	r := newRoute(&opts)
	head := newHeadBuilder(&opts, r).appendHead(nil, method, path, [][2]string{{"Connection", "close"}}, len(body))
	response, err := r.call(ctx, append(head, body...))
	if err != nil {
		return 0, nil, opts.AllSecrets().HideInError(err)
	}
	return response.StatusCode(), response.Body(), nil
}

func (r *route) call(ctx context.Context, request []byte) (*fasthttp.Response, error) {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	base, err := r.connect(dialCtx)
	if err != nil {
		return nil, err
	}
	conn, err := r.secure(dialCtx, base)
	if err != nil {
		return nil, err
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = conn.Write(request) // a server may answer and hang up before it has read it all
	}()
	stop := context.AfterFunc(ctx, func() { _ = base.Close() })
	response, err := readResponse(conn)
	stop()
	_ = base.Close()
	<-written
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not answer in time: %w", address(r.server), ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("no usable reply from %s: %w", address(r.server), err)
	}
	return response, nil
}

func readResponse(conn net.Conn) (*fasthttp.Response, error) {
	reader := bufio.NewReaderSize(conn, maxHead)
	switch start, err := reader.Peek(len(httpPrefix)); {
	case len(start) == 0:
		return nil, fmt.Errorf("it closed the connection without a word; check the URL's port and scheme (%w)", err)
	case start[0] == tlsAlert:
		return nil, errors.New("it speaks TLS; use https:// in the URL")
	case string(start) != httpPrefix:
		return nil, errors.New("it does not speak HTTP/1.1; check the URL's port and scheme")
	}
	response := new(fasthttp.Response)
	err := response.ReadLimitBody(reader, maxCallReply)
	if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return nil, errors.New("the reply is larger than 64 MiB")
	}
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		return nil, errors.New("the reply's headers are longer than 64 KiB")
	}
	return response, err
}
