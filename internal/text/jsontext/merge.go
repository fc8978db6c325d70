package jsontext

import "maps"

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
