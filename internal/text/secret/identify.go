package secret

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Identify returns settings that tell one request's headers and extra body from another's, and hold
// no credential. The headers are a digest, which leaves out the values of those that carry one.
func Identify(header http.Header, extraBody map[string]any) map[string]any {
	settings := map[string]any{}
	if len(extraBody) > 0 {
		settings["extra_body"] = Set{}.WithFields(extraBody).HideInFields(extraBody)
	}
	if len(header) > 0 {
		public := header.Clone()
		maps.DeleteFunc(public, func(name string, _ []string) bool { return IsName(name) })
		settings["header_names"] = slices.Sorted(maps.Keys(header))
		settings["header_digest"] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", public)))
	}
	return settings
}
