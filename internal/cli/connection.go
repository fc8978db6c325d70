package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const maxCertificateFile = 16 << 20

// addConnectionFlags adds the flags that say how to reach the server. See also console.ReadEnvironment.
func addConnectionFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	tlsConfig := func() *tls.Config {
		if cfg.TLS == nil {
			cfg.TLS = new(tls.Config)
		}
		return cfg.TLS
	}
	option.BindFunc(flags, "header", "'K: V'", "send this header too; repeatable", func(text string) error {
		// A bad header is left for the library to refuse: an error here would quote its value.
		var name, value string
		if at := strings.IndexAny(text, ":="); at >= 0 {
			name, value = text[:at], strings.TrimSpace(text[at+1:])
		}
		if cfg.Header == nil {
			cfg.Header = http.Header{}
		}
		cfg.Header.Add(strings.TrimSpace(name), value)
		return nil
	})
	option.BindFile(flags, "ca-cert", "trust the authorities in this PEM file too", func(path string) (err error) {
		tlsConfig().RootCAs, err = readAuthorities(path)
		return err
	})
	flags.BoolFunc("insecure", "do not check the server's certificate", func(text string) (err error) {
		tlsConfig().InsecureSkipVerify, err = strconv.ParseBool(text)
		return err
	})
	flags.BoolVar(&cfg.AnyModel, "any-model", cfg.AnyModel, "send --model even if the server does not list it")
	flags.BoolVar(&cfg.AnyLength, "any-length", cfg.AnyLength, "send requests even if they cannot fit the server's context")
	flags.BoolVar(&cfg.ResetCache, "reset-cache", cfg.ResetCache, "empty the server's prefix cache before each point")
	option.Bind(flags, &cfg.Timeout, "timeout", option.Duration, "the limit for each request (default 1h)")
	option.Bind(flags, &cfg.IdleTimeout, "idle-timeout", option.Duration, "the limit for silence after the first token (default 5m)")
	flags.StringArrayVar(&cfg.MetricsURLs, "metrics-url", nil, "the `URL` of a Prometheus page to read; repeatable (default the server's own)")
	flags.BoolVar(&cfg.NoMetrics, "no-metrics", cfg.NoMetrics, "read no Prometheus page")
}

func readAuthorities(path string) (*x509.CertPool, error) {
	pem, err := files.Read(path, maxCertificateFile)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, errors.New("the file holds no certificate in PEM form")
	}
	return pool, nil
}
