package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

const (
	callTimeout  = 30 * time.Second
	maxCallReply = 64 << 20
)

// Call makes one request that is no part of the load, on a connection of its own. It takes
// at most opts.Timeout, or 30 seconds if that is zero, and reads at most opts.MaxCallReply.
// A status other than 200 is not an error.
func Call(ctx context.Context, opts Options, method, path string, body []byte) (status int, reply []byte, err error) {
	if err := opts.Validate(); err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, callTimeout))
	defer cancel()
	r := newRoute(&opts)
	head := newHeadBuilder(&opts, r).appendHead(nil, method, path, [][2]string{{"Connection", "close"}}, len(body))
	status, reply, err = r.call(ctx, append(head, body...), cmp.Or(opts.MaxCallReply, maxCallReply))
	return status, reply, opts.AllSecrets().HideInError(err)
}

func (r *route) call(ctx context.Context, request []byte, limit int) (status int, body []byte, err error) {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	base, err := r.connect(dialCtx)
	if err != nil {
		return 0, nil, err
	}
	conn, err := r.secure(dialCtx, base)
	if err != nil {
		return 0, nil, err
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = conn.Write(request) // a server may answer and hang up before it has read it all
	}()
	stop := context.AfterFunc(ctx, func() { _ = base.Close() })
	status, body, err = readResponse(conn, limit)
	stop()
	_ = base.Close()
	<-written
	if err != nil && ctx.Err() != nil {
		return 0, nil, fmt.Errorf("%s did not answer in time: %w", address(r.server), ctx.Err())
	}
	if err != nil {
		return 0, nil, fmt.Errorf("no usable reply from %s: %w", address(r.server), err)
	}
	return status, body, nil
}

// readResponse uses the load's decoder, so that no server is fit for one and not for the other.
func readResponse(conn net.Conn, limit int) (status int, body []byte, err error) {
	var all wholeBody
	d := Response{verbatim: true, decoder: &all, held: new(atomic.Int64)}
	for buf := make([]byte, sharedBuffer); !d.over; {
		n, err := conn.Read(buf)
		if n > 0 {
			d.push(buf[:n], now())
		}
		switch {
		case all.Len() > limit-d.left:
			return 0, nil, fmt.Errorf("the reply is larger than %d MiB", limit>>20)
		case err != nil && d.at == 0:
			return 0, nil, fmt.Errorf("it closed the connection without a word; check the URL's port and scheme (%w)", err)
		case err != nil:
			d.hangUp(cause(err))
		}
	}
	if d.kind != "" {
		return 0, nil, errors.New(d.message)
	}
	return d.Status, bytes.TrimPrefix(all.Bytes(), []byte("\ufeff")), nil
}

type wholeBody struct{ bytes.Buffer }

func (*wholeBody) Reset(*Response)   {}
func (b *wholeBody) Decode(p []byte) { b.Write(p) }
func (*wholeBody) End()              {}
func (*wholeBody) Release()          {}
