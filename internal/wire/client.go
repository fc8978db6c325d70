package wire

import (
	"context"
	"errors"
)

type Client struct{}

func NewClient(opts Options) (*Client, error)        { return &Client{}, opts.validate() }
func (*Client) Connect(context.Context, int) error   { return errors.ErrUnsupported }
func (*Client) Do(context.Context, *Request, *Reply) {}
func (*Client) Stats() Stats                         { return Stats{} }
func (*Client) Close()                               {}
func Call(ctx context.Context, opts Options, method, path string, body []byte) (int, []byte, error) {
	return 0, nil, errors.ErrUnsupported
}
