package jsontext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// Diff returns a line such as "workload.isl: 1024, not 8192" for each key at which got
// differs from want, in key order. Both must marshal. A hidden secret matches any text.
func Diff(got, want any) []string { return diff("", generic(got), generic(want)) }

func diff(path string, got, want any) (lines []string) {
	gotObject, gotOK := got.(map[string]any)
	wantObject, wantOK := want.(map[string]any)
	if !gotOK || !wantOK {
		if same(got, want) {
			return nil
		}
		return []string{fmt.Sprintf("%s: %s, not %s", strings.TrimPrefix(path, "."), show(got), show(want))}
	}
	keys := maps.Clone(gotObject)
	maps.Copy(keys, wantObject)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		lines = append(lines, diff(path+"."+key, gotObject[key], wantObject[key])...)
	}
	return lines
}

func same(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && secret.Alike(a, b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, func(a, b any) bool { return diff("", a, b) == nil })
	}
	return reflect.DeepEqual(a, b)
}

func generic(value any) (decoded any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()          // seeds do not fit a float
	_ = decoder.Decode(&decoded) // Marshal's output always decodes
	return decoded
}

func show(value any) string {
	if value == nil {
		return "unset"
	}
	return Compact(value)
}
