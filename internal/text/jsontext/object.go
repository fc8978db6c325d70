package jsontext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// An Object is a JSON object that keeps its keys in the order in which they were first set.
type Object []member

type member struct {
	key   string
	value any
}

// Set adds a key, or replaces its value.
func (o *Object) Set(key string, value any) {
	at := slices.IndexFunc(*o, func(m member) bool { return m.key == key })
	if at < 0 {
		*o = append(*o, member{key, value})
		return
	}
	(*o)[at].value = value
}

// MarshalJSON spaces the object's own members as Python does. [json.Marshal] removes those spaces.
func (o Object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o))
	for i, m := range o {
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.key, err)
		}
		members[i] = fmt.Appendf(nil, `"%s": %s`, Escape(m.key), value)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(", "))), nil
}
