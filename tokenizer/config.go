package tokenizer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// config is what the files beside the vocabulary say.
type config struct {
	Class       string            `json:"tokenizer_class"`
	AddedTokens map[int]tokenName `json:"added_tokens_decoder"`
	Template    templateSource    `json:"chat_template"`

	named map[string]string // by role, such as "bos_token"
	extra []string          // special tokens that have no role
}

// A tokenName is written as a string, or as an object with the string as its "content".
type tokenName string

func (n *tokenName) UnmarshalJSON(data []byte) error {
	*n = tokenName(tokenText(gjson.ParseBytes(data)))
	return nil
}

func tokenText(token gjson.Result) string {
	if token.IsObject() {
		return token.Get("content").Str
	}
	return token.Str
}

// A templateSource is written as a string, or as a list of named templates of which the
// one named "default" serves conversations without tools.
type templateSource string

func (s *templateSource) UnmarshalJSON(data []byte) error {
	if value := gjson.ParseBytes(data); value.IsArray() {
		*s = templateSource(value.Get(`#(name=="default").template`).Str)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// readConfig reads those of the files that are in dir. Where two overlap, it prefers the
// one that transformers does.
func readConfig(dir string) (*config, error) {
	cfg := &config{named: map[string]string{}}
	for _, file := range []struct {
		name string
		read func(data []byte) error
	}{
		{"tokenizer_config.json", cfg.readMain},
		{"special_tokens_map.json", cfg.readTokenMap},
		{"chat_template.json", cfg.readProcessorTemplate},
		{"chat_template.jinja", func(data []byte) error { cfg.Template = templateSource(data); return nil }},
	} {
		path, ok := firstFile(dir, file.name)
		if !ok {
			continue
		}
		data, err := files.Read(path, maxConfigBytes)
		if err != nil {
			return nil, err
		}
		if err := file.read(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return cfg, nil
}

func (c *config) readMain(data []byte) error {
	if err := decodeJSON(data, c); err != nil {
		return err
	}
	c.readSpecialTokens(gjson.ParseBytes(data))
	return nil
}

// readTokenMap reads the older file that added_tokens_decoder replaced.
func (c *config) readTokenMap(data []byte) error {
	if c.AddedTokens != nil {
		return nil
	}
	if err := decodeJSON(data, new(struct{})); err != nil {
		return err
	}
	c.readSpecialTokens(gjson.ParseBytes(data))
	return nil
}

// readProcessorTemplate reads the template of a multimodal model's processor, which counts
// only if the tokenizer has none.
func (c *config) readProcessorTemplate(data []byte) error {
	if c.Template != "" {
		return nil
	}
	var processor config
	err := decodeJSON(data, &processor)
	c.Template = processor.Template
	return err
}

func (c *config) readSpecialTokens(object gjson.Result) {
	for key, value := range object.ForEach {
		switch {
		case key.Str == "additional_special_tokens" || key.Str == "extra_special_tokens":
			for role, token := range value.ForEach {
				if value.IsObject() {
					c.named[role.Str] = tokenText(token)
				} else {
					c.extra = append(c.extra, tokenText(token))
				}
			}
		case strings.HasSuffix(key.Str, "_token") && tokenText(value) != "":
			c.named[key.Str] = tokenText(value)
		}
	}
}

// defaultSpecials stands in for the defaults of the model's class in transformers, which
// apply when the configuration names no special token.
func (c *config) defaultSpecials(added []addedToken) {
	for _, token := range added {
		if token.Special && len(c.named) == 0 {
			c.extra = append(c.extra, token.Content)
		}
	}
}

// configure applies cfg, given the ids of the added tokens.
func (t *Tokenizer) configure(cfg *config, added map[string]int) {
	for _, token := range slices.AppendSeq(slices.Clone(cfg.extra), maps.Values(cfg.named)) {
		id, ok := added[token]
		if !ok {
			id = int(t.model.lookup(token))
		}
		if id != noToken {
			t.specialIDs = append(t.specialIDs, id)
		}
	}
	slices.Sort(t.specialIDs)
	t.specialIDs = slices.Compact(t.specialIDs)
	t.chat = newChatDefaults(cfg, added)
}
