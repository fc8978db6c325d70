package inferencex

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A mapping hands out its fields by name, and so learns which names are known.
type mapping struct {
	value
	keys   []*yaml.Node
	fields map[string]*yaml.Node
	known  []string
}

func (v value) mapping() *mapping {
	m := &mapping{value: v, fields: map[string]*yaml.Node{}}
	if v.expect("a mapping", tagged("!!map")) {
		m.add(v.node)
	} else {
		m.node = nil
	}
	return m
}

// add takes the node's own fields, then those that it merges in with "<<".
func (m *mapping) add(node *yaml.Node) {
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, field := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.Tag == "!!merge" && field.Kind == yaml.SequenceNode:
			merged = append(merged, field.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, field)
		case m.fields[key.Value] == nil:
			m.keys, m.fields[key.Value] = append(m.keys, key), field
		}
	}
	for _, source := range merged {
		m.add(resolve(source))
	}
}

func (m *mapping) required(name string) value {
	if m.present() && m.fields[name] == nil {
		m.fail("has no %s", name)
	}
	return m.defaulted(name)
}

// optional takes a null for an absent field.
func (m *mapping) optional(name string) value {
	v := m.defaulted(name)
	if m.isNull(name) {
		v.node = nil
	}
	return v
}

// defaulted is for a field that may be left out, but may not be null.
func (m *mapping) defaulted(name string) value {
	m.known = append(m.known, name)
	return value{m.r, name, m.fields[name]}
}

func (m *mapping) isNull(name string) bool {
	return m.fields[name] != nil && tag(m.fields[name]) == "!!null"
}

func (m *mapping) nulls(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !m.isNull(name) })
}

// refuseOthers notes every field that nothing has asked for.
func (m *mapping) refuseOthers() {
	for _, key := range m.keys {
		if !slices.Contains(m.known, key.Value) {
			m.r.fail(key, "%s has the unknown field %.60q; its fields are %s", m.name, key.Value, strings.Join(m.known, ", "))
			m.r.last().unknown = true
		}
	}
}
