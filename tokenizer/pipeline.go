package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// A pipeline is the content of a tokenizer.json. Its truncation and padding are not read,
// because servers turn both off.
type pipeline struct {
	model                                            gjson.Result
	added                                            []addedToken
	normalizer, preTokenizer, postProcessor, decoder *component
}

func parsePipeline(data []byte) (*pipeline, error) {
	if !json.Valid(data) {
		return nil, decodeJSON(data, new(struct{}))
	}
	var p pipeline
	targets := map[string]any{
		"added_tokens": &p.added, "normalizer": &p.normalizer, "pre_tokenizer": &p.preTokenizer,
		"post_processor": &p.postProcessor, "decoder": &p.decoder,
	}
	for key, value := range gjson.ParseBytes(data).ForEach {
		if key.Str == "model" {
			p.model = value
		} else if target, ok := targets[key.Str]; ok {
			if err := json.Unmarshal([]byte(value.Raw), target); err != nil {
				return nil, fmt.Errorf("%s: %w", key.Str, err)
			}
		}
	}
	if !p.model.IsObject() {
		return nil, errors.New(`no "model" in it: give a tokenizer.json, or the folder that holds one`)
	}
	for _, c := range []*component{p.normalizer, p.preTokenizer, p.postProcessor, p.decoder} {
		if len(c.steps()) > maxSteps {
			return nil, fmt.Errorf("a Sequence is longer than the limit of %d steps", maxSteps)
		}
	}
	return &p, nil
}

// readPipeline builds the tokenizer of a tokenizer.json.
func readPipeline(data []byte, cfg *config) (*Tokenizer, error) {
	p, err := parsePipeline(data)
	if err != nil {
		return nil, err
	}
	t := new(Tokenizer)
	var byteLevel bool
	if t.preTokenizers, byteLevel, err = newPreTokenizers(p.preTokenizer.steps()); err != nil {
		return nil, err
	}
	if t.model, err = readModel(p.model, byteLevel); err != nil {
		return nil, err
	}
	for _, c := range p.normalizer.steps() {
		step, err := newNormalizer(c)
		if err != nil {
			return nil, err
		}
		t.normalizers = append(t.normalizers, step)
	}
	if t.before, t.after, err = affixes(p.postProcessor.steps()); err != nil {
		return nil, err
	}
	if t.decoder.steps, err = newDecodeSteps(p.decoder, byteLevel); err != nil {
		return nil, err
	}
	added, err := t.addTokens(p.added)
	if err != nil {
		return nil, err
	}
	cfg.defaultSpecials(p.added)
	t.configure(cfg, added)
	return t, nil
}

// addTokens registers the added tokens and returns their ids. As in Python, the ids in the
// file do not count: a token keeps its id in the model, or else takes the next one.
func (t *Tokenizer) addTokens(tokens []addedToken) (map[string]int, error) {
	t.vocabSize, t.size = t.model.size(), t.model.size()
	t.decoder.tokens = slices.Clone(t.model.tokens)
	ids, next := map[string]int{}, t.size
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		if _, repeated := ids[token.Content]; repeated {
			return nil, fmt.Errorf("the added token %.40q is listed twice", token.Content)
		}
		if token.id = int(t.model.lookup(token.Content)); token.id == noToken {
			token.id = next
			t.size++
		}
		ids[token.Content], next = token.id, max(next, token.id+1)
		if err := t.addToken(&token); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (t *Tokenizer) addToken(token *addedToken) error {
	text, matcher := token.Content, &t.addedRaw
	if token.Normalized {
		text, matcher = t.normalize(text), &t.addedNormalized
	}
	if text == "" || len(text) > maxTokenBytes {
		return fmt.Errorf("the added token %.40q must be 1 to %d bytes long, once normalized", token.Content, maxTokenBytes)
	}
	matcher.add(text, token)
	t.decoder.tokens = extend(t.decoder.tokens, token.id+1)
	held, _ := t.model.read(text)
	t.decoder.tokens[token.id] = string(held)
	return nil
}

// A templateItem is either a special token or the place of the text.
type templateItem struct {
	SpecialToken *struct {
		ID string `json:"id"`
	}
}

// affixes returns the ids that the post-processors put around a single text.
func affixes(steps []*component) (before, after []int, err error) {
	for _, c := range steps {
		if c.Type == "ByteLevel" { // it changes only offsets
			continue
		}
		if c.Type != "TemplateProcessing" {
			return nil, nil, unsupported("post-processor", c.Type)
		}
		sides := [][]int{nil}
		for _, item := range c.Single {
			if item.SpecialToken == nil {
				sides = append(sides, nil)
				continue
			}
			token, ok := c.SpecialTokens[item.SpecialToken.ID]
			if !ok {
				return nil, nil, fmt.Errorf("the post-processor does not define its token %.40q", item.SpecialToken.ID)
			}
			sides[len(sides)-1] = append(sides[len(sides)-1], token.IDs...)
		}
		if len(sides) != 2 {
			return nil, nil, errors.New("the post-processor's template must hold the text once")
		}
		before, after = append(sides[0], before...), append(after, sides[1]...)
	}
	return before, after, nil
}
