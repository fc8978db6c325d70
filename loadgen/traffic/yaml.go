package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// runWide are the flags that people expect in a traffic file, and that no class can have of its own.
var runWide = []string{
	"url", "rate", "concurrency", "duration", "requests", "warmup", "seed", "salt", "goodput", "timeout", "idle-timeout",
	"max-error-rate", "keep-replies",
}

type entry struct{ name, value *yaml.Node }

// entries returns a mapping's names and values in the file's order, with aliases and merges resolved.
func entries(node *yaml.Node) ([]entry, error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, errors.New(`give lines of "name: value"`)
	}
	names := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0]
		if names[name.Value] != nil {
			return nil, lineError{name.Line, fmt.Errorf("%.60q is given twice", name.Value)}
		}
		names[name.Value] = name
	}
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return nil, errors.New(`give lines of "name: value"`)
	}
	var all []entry
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		all = append(all, entry{cmp.Or(names[name], &yaml.Node{Value: name, Line: value.Line}), cmp.Or(value.Alias, &value)})
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Or(a.name.Line-b.name.Line, a.name.Column-b.name.Column) })
	return all, nil
}

// readKeys reads a mapping, and returns the names of the keys that it has. A key may be spelled
// in any case, with underscores, or as a flag.
func readKeys(node *yaml.Node, keys []key) (given map[string]bool, err error) {
	all, err := entries(node)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	given = map[string]bool{}
	for _, e := range all {
		name := strings.TrimLeft(strings.ReplaceAll(strings.ToLower(e.name.Value), "_", "-"), "-")
		i := slices.Index(names, name)
		switch {
		case i < 0 && slices.Contains(runWide, name):
			return nil, lineError{e.name.Line, fmt.Errorf("%s is for the whole run, so give it as a flag", name)}
		case i < 0:
			return nil, lineError{e.name.Line, unknown("key", e.name.Value, names)}
		case given[name]:
			return nil, lineError{e.name.Line, fmt.Errorf("%q is given twice", name)}
		case node.Style == yaml.FlowStyle && strings.Count(e.value.Value, "(") > strings.Count(e.value.Value, ")"):
			return nil, at(e.name, name, errors.New("between { and } a comma ends a value: put this one in quotes"))
		}
		if err := keys[i].read(e.value); err != nil {
			return nil, at(e.name, name, err)
		}
		given[name] = true
	}
	return given, nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// items returns a list's items, or else the node as the only one.
func items(node *yaml.Node) (all []*yaml.Node) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		all = append(all, cmp.Or(item.Alias, item))
	}
	return all
}

func scalar(read func(text string) error) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		text := strings.TrimSpace(node.Value)
		if node.Kind != yaml.ScalarNode || isNull(node) || text == "" {
			return errors.New("give one value")
		}
		return read(text)
	}
}

// list takes one value or several, as a repeatable flag does.
func list(read func(text string) error) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		for _, item := range items(node) {
			if err := scalar(read)(item); err != nil {
				return err
			}
		}
		return nil
	}
}
