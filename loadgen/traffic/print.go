package traffic

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// String returns the text of a traffic file. A class's tokenizer and its own chat template are left out.
func (f File) String() string {
	classes, stages := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.SequenceNode}
	for _, c := range f.Classes {
		classes.Content = append(classes.Content, node(c.label()), mapping(c.keys(nil), 0))
	}
	for _, s := range f.Stages {
		stages.Content = append(stages.Content, mapping(stageKeys(&s), yaml.FlowStyle))
	}
	parts := []key{{name: "burstiness", value: unlessZero(f.Burstiness)}}
	if len(f.Classes) > 0 {
		parts = append(parts, key{name: "classes", value: classes})
	}
	if len(f.Stages) > 0 {
		parts = append(parts, key{name: "stages", value: stages})
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(mapping(parts, 0)) // the nodes are sound, and a Builder takes every write
	return text.String()
}

// label is the class's name, where it must have one.
func (c Class) label() string { return cmp.Or(c.Name, "all") }

func mapping(keys []key, style yaml.Style) *yaml.Node {
	m := &yaml.Node{Kind: yaml.MappingNode, Style: style}
	for _, k := range keys {
		if k.value != nil {
			m.Content = append(m.Content, node(k.name), node(k.value))
		}
	}
	return m
}

func node(value any) *yaml.Node {
	n, isNode := value.(*yaml.Node)
	if !isNode {
		n = new(yaml.Node)
		_ = n.Encode(value) // keys hold only what JSON can
	}
	return n
}
