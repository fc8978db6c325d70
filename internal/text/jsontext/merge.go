package jsontext

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Merge returns earlier with later's fields, merged key by key at any depth. It changes neither.
// A null is kept, so that it still removes its field from a request.
func Merge(earlier, later map[string]any) map[string]any {
	if earlier == nil {
		return later
	}
	merged := maps.Clone(earlier)
	for key, value := range later {
		if inner, ok := value.(map[string]any); ok {
			old, _ := earlier[key].(map[string]any)
			value = Merge(old, inner)
		}
		merged[key] = value
	}
	return merged
}

// Edit returns a JSON object, which may be empty text, without the keys in drop and with the fields in set.
func Edit(object json.RawMessage, set map[string]any, drop ...string) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil && len(object) > 0 {
		return nil, fmt.Errorf("%.40s is not a JSON object", object)
	}
	edited := map[string]any{}
	for key, value := range fields {
		if !slices.Contains(drop, key) {
			edited[key] = value
		}
	}
	maps.Copy(edited, set)
	return json.Marshal(edited)
}
