package loadgen

import (
	"net/http"
	"strings"
	"testing"
)

func TestEndpoints(t *testing.T) {
	for _, test := range []struct {
		cfg  Config
		want string // the URL, or part of an error
	}{
		{Config{URL: "http://host:1"}, "http://host:1/v1/completions"},
		{Config{URL: " http://host:1/v1/ "}, "http://host:1/v1/completions"},
		{Config{URL: "host:1/", API: Chat}, "http://host:1/v1/chat/completions"},
		{Config{URL: "https://[::1]:1/team/a"}, "https://[::1]:1/team/a/v1/completions"},
		{Config{URL: "host/v1/chat/completions"}, "http://host/v1/chat/completions"},
		{Config{URL: "host/openai/completions/?version=2"}, "http://host/openai/completions?version=2"},
		{Config{URL: "http://me:hunter2@host?api_key=hunter3"}, "http://host/v1/completions?api_key=[redacted]"},
		{Config{URL: "host?a=b c"}, "http://host/v1/completions?a=b%20c"},
		{Config{URL: "localhost:1", APIKey: "key"}, "http://localhost:1/v1/completions"},
		{Config{URL: "http://host", APIKey: "key"}, "http://host/v1/completions"},
		{Config{URL: "host", APIKey: "key"}, "in clear text"},
		{Config{URL: "host", Header: http.Header{"X-Api-Key": {"key"}}}, "in clear text"},
		{Config{URL: "host/v1/completions", API: Chat}, "drop one of the two"},
		{Config{URL: "ftp://host"}, "use http or https"},
		{Config{URL: "http://"}, "no host"},
		{Config{URL: "host:99999"}, "ports go from"},
		{Config{URL: "http://me:hunter2@ho st"}, "not valid"},
		{Config{URL: "http://host", APIKey: "hunter2\r\nX: y"}, "line break"},
	} {
		var got string
		if e, err := NewServer(test.cfg); err != nil {
			got = err.Error()
		} else if got = e.String(); got != test.want {
			t.Errorf("%s gave %s, want %s", test.cfg.URL, got, test.want)
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "hunter") {
			t.Errorf("%s gave %s, want %s", test.cfg.URL, got, test.want)
		}
	}
}
