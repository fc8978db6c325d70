package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// Options say how to reach a server.
type Options struct {
	URL    *url.URL    // only the scheme and host are used
	Header [][2]string // sent with every request; the values of one name are adjacent
	TLS    *tls.Config // nil trusts the system's roots
	Proxy  *url.URL    // an http or https proxy, with any credentials; nil for none

	// Secrets are hidden in messages, as the credentials in Header and Proxy are.
	Secrets secret.Set

	// Dial, if set, opens the connections to the server or the proxy. TLS runs over them.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)

	Timeout     time.Duration // for a whole request; 0 is none
	IdleTimeout time.Duration // for silence after the first token; 0 is none

	// Punctual is for a caller that sends on a schedule. The readers then spend more CPU, so
	// that the process's timers and dials never wait for them.
	Punctual bool
}

// Validate says what [NewClient] would refuse.
func (o *Options) Validate() error {
	switch {
	case o.URL == nil || o.URL.Hostname() == "":
		return errors.New("the server's URL has no host")
	case !isHTTP(o.URL):
		return fmt.Errorf("the server's URL has the scheme %q: use http or https", o.URL.Scheme)
	case o.Proxy != nil && (!isHTTP(o.Proxy) || o.Proxy.Hostname() == ""):
		return errors.New("the proxy's URL must be http://HOST:PORT or https://HOST:PORT")
	case o.Timeout < 0 || o.IdleTimeout < 0:
		return errors.New("a timeout cannot be negative")
	}
	for _, header := range o.Header {
		if err := validateHeader(header[0], header[1]); err != nil {
			return err
		}
	}
	return nil
}

func isHTTP(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// validateHeader quotes neither a value nor a bad name: either may hold a key.
func validateHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header's name is empty or holds a space or a separator: write it like X-Team")
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of the %s header holds a line break or another control character: remove it", name)
	case strings.EqualFold(name, "Content-Length") || strings.EqualFold(name, "Transfer-Encoding"):
		return fmt.Errorf("the %s header follows from the body and cannot be set", name)
	}
	return nil
}
