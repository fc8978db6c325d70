package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/goloadgen/go-loadgen/internal/system/launch"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// choosePort makes sure that whatever answers on the port later is the sweep's own server.
func (s *server) choosePort(cfg loadgen.Config) error {
	if s.claimPort() {
		return nil
	}
	if !s.opts.AnyPort {
		return s.portTaken()
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.probe.url.Hostname(), "0"))
	if err != nil {
		return err
	}
	defer listener.Close()
	address, taken := *s.probe.url, s.probe.port()
	address.Host = listener.Addr().String()
	cfg.URL, s.url = address.String(), address.String()
	s.probe, err = newProbe(cfg)
	if err != nil {
		return err
	}
	s.opts.Log(fmt.Sprintf("  port %s is taken, so $PORT is %s", taken, s.probe.port()))
	return nil
}

// claimPort also keeps off other sweeps on this machine: a server takes minutes to listen.
func (s *server) claimPort() bool {
	if s.probe.listening() {
		return false
	}
	lock, free := tryLock(filepath.Join(os.TempDir(), "loadgen-port-"+digest(s.probe.url.Host)+".lock"))
	s.portClaim = lock
	return free
}

// awaitFreePort allows for a server outside the process group, such as a container's, that is on its way out.
func (s *server) awaitFreePort(ctx context.Context) error {
	if !poll(ctx, 3*launch.Grace, func() bool { return !s.probe.listening() }) {
		return s.portTaken()
	}
	return nil
}

func (s *server) portTaken() error {
	return fmt.Errorf("%s is already in use, so the sweep could measure another server than its own: "+
		"stop that one, give Config.URL another port, or drop Config.Serve to measure it",
		s.probe.url.Host)
}

func (p *probe) port() string {
	return cmp.Or(p.url.Port(), map[string]string{"http": "80", "https": "443"}[p.url.Scheme])
}

// listening reports whether the port is in use. On this machine it finds out by listening
// there itself, which also shows a server that is bound but does not yet answer.
func (p *probe) listening() bool {
	host := p.url.Hostname()
	address := net.JoinHostPort(host, p.port())
	if ip, err := netip.ParseAddr(host); host == "localhost" || err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			return listener.Close() != nil
		}
		if !errors.Is(err, os.ErrPermission) {
			return true
		}
	}
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}
