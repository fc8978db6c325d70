package protocol

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

// OutputLimit returns the limit on a reply's tokens that an extra body sets in place of each
// request's own, or 0 if it sets none. A nil API is completions, and lengthField is as in [Options].
func OutputLimit(api *API, lengthField string, extra map[string]any) int {
	api = cmp.Or(api, APIs[0])
	names := []string{cmp.Or(lengthField, api.lengthField)}
	if api == chat {
		names = append(names, "max_completion_tokens", "max_tokens")
	}
	for _, name := range names {
		limit, _ := strconv.ParseFloat(fmt.Sprint(extra[name]), 64) // a number of any type
		if limit >= 1 && !api.Batched {
			return int(min(limit, math.MaxInt32/2))
		}
	}
	return 0
}
