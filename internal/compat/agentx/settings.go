package agentx

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/scrape"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
)

// MetricsPages returns the server's own pages and the others, each once so that none counts twice.
func MetricsPages(server string, others []string) (pages []string) {
	if len(others) == 0 {
		return nil
	}
	withScheme := func(address string) string {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		return strings.TrimRight(address, "/")
	}
	if own, err := url.Parse(withScheme(server)); err == nil {
		for _, path := range scrape.Paths() {
			own.Path = path
			pages = append(pages, own.String())
		}
	}
	for _, page := range others {
		page = strings.TrimSuffix(withScheme(page), "/metrics") + "/metrics"
		if !slices.Contains(pages, page) {
			pages = append(pages, page)
		}
	}
	return pages
}

var affinityVariables = map[string]string{
	"AIPERF_HTTP_X_SESSION_ID_FROM_CORRELATION_ID":        "X-Session-ID",
	"AIPERF_HTTP_X_SESSION_AFFINITY_FROM_CORRELATION_ID":  "X-Session-Affinity",
	"AIPERF_HTTP_X_SMG_ROUTING_KEY_FROM_CORRELATION_ID":   "X-SMG-Routing-Key",
	"AIPERF_HTTP_X_DYNAMO_SESSION_ID_FROM_CORRELATION_ID": player.DynamoSessionHeader,
}

// AffinityHeaders returns the headers that aiperf's variables switch on. It refuses a
// variable that it cannot honour, because losing one would silently change cache hits.
func AffinityHeaders(environment []string) (headers []string, err error) {
	const liveReplies = "AIPERF_DATASET_WEKA_LIVE_ASSISTANT_RESPONSES"
	for _, entry := range slices.Sorted(slices.Values(environment)) {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.ToLower(strings.TrimSpace(value))
		switch header, known := affinityVariables[name]; {
		case !strings.HasPrefix(name, "AIPERF_HTTP_X_") && name != liveReplies:
		case slices.Contains([]string{"", "0", "false", "f", "no", "n", "off"}, value):
		case !known:
			return nil, fmt.Errorf("%s is not supported: unset it", name)
		case slices.Contains([]string{"1", "true", "t", "yes", "y", "on"}, value):
			headers = append(headers, header)
		default:
			return nil, fmt.Errorf("%s is %q: give true or false", name, value)
		}
	}
	return headers, nil
}
