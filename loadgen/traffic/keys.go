package traffic

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/picture"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const maxTemplateFile = 1 << 20

// A key is one line of a traffic file, bound to the field that it sets.
type key struct {
	name  string
	read  func(*yaml.Node) error
	value any // what to print; nil if the field is not set
}

// keys are run's flags. Files that they name are found by path.
func (c *Class) keys(path func(string) (string, error)) []key {
	p := &c.Prompts
	readTemplate := func(name string) (string, error) {
		name, err := path(name)
		if err != nil {
			return "", err
		}
		template, err := files.Read(name, maxTemplateFile)
		if err == nil && len(template) == 0 {
			return "", errors.New("the file is empty")
		}
		return string(template), err
	}
	readTools := func(name string) (_ *loadgen.Tools, err error) {
		if c.toolsFile, err = path(name); err != nil {
			return nil, err
		}
		return loadgen.ReadTools(c.toolsFile)
	}
	images := field("images", &p.Images, func(text string) (int, error) {
		count, err := readWhole(text)
		if count == 0 {
			p.ImageSize = image.Point{} // a size alone would mean one
		}
		return count, err
	})
	imageSize := field("image-size", &p.ImageSize, picture.ParseSize)
	if imageSize.value != nil {
		imageSize.value = picture.FormatSize(p.ImageSize)
	}
	return []key{
		field("share", &c.Share, readWeight),
		field("api", &c.API, readAPI),
		field("model", &c.Model, readText),
		field("dataset", &c.Dataset, path),
		field("system-len", &c.SystemLen, readWhole),
		field("prefix-len", &p.PrefixLen, readWhole),
		field("prefixes", &p.Prefixes, readWhole),
		distribution("isl", &c.ISL, p.ISL),
		distribution("osl", &c.OSL, p.OSL),
		field("batch", &p.Batch, readWhole),
		images, imageSize,
		{"tools", field("", &p.Tools, readTools).read, unlessZero(c.toolsFile)},
		field("range-ratio", &p.RangeRatio, readRatio),
		distribution("turns", &c.Turns, 0),
		distribution("think", &c.Think, 0),
		{name: "tokenizer", read: scalar(func(name string) error {
			if beside, err := path(name); err == nil && !slices.Contains([]string{"auto", "server", "none"}, name) {
				name = beside
			}
			c.useTokenizer(name)
			return nil
		})},
		field("chat-template", &p.ChatTemplate, readBool),
		{name: "chat-template-file", read: field("", &p.ChatOptions.Template, readTemplate).read},
		object("chat-template-kwargs", &p.ChatOptions.Args),
		field("token-ids", &p.TokenIDs, readBool),
		{name: "temperature", read: scalar(func(text string) error {
			temperature, err := readNumber(text)
			c.ExtraBody = jsontext.Merge(c.ExtraBody, map[string]any{"temperature": temperature})
			return err
		})},
		switched("no-stream", &c.NoStream, false),
		switched("ignore-eos", &c.AllowEOS, true),
		field("max-tokens-field", &c.MaxTokensField, readText),
		header(&c.Header),
		object("extra-body", &c.ExtraBody),
		{"slo", list(c.addSLO), unlessZero(c.SLO)},
	}
}

func stageKeys(s *loadgen.Stage) []key {
	to := key{name: "to", read: scalar(func(text string) error {
		level, err := readCount(text)
		s.To = &level
		return err
	})}
	if s.To != nil {
		to.value = *s.To
	}
	rate := field("rate", &s.Rate, readNumber)
	if s.Concurrency == 0 {
		rate.value = s.Rate // a pause has a rate of 0
	}
	return []key{
		field("name", &s.Name, readText), field("duration", &s.Duration, readDuration),
		rate, field("concurrency", &s.Concurrency, readWhole), to,
	}
}

func field[T comparable](name string, target *T, read func(string) (T, error)) key {
	return key{name, scalar(func(text string) (err error) {
		*target, err = read(text)
		return err
	}), unlessZero(*target)}
}

// switched binds a key that is true, false or not set to a field, which may say the opposite.
func switched(name string, target **bool, opposite bool) key {
	k := key{name: name, read: scalar(func(text string) error {
		on, err := readBool(text)
		*target = new(on != opposite)
		return err
	})}
	if *target != nil {
		k.value = **target != opposite
	}
	return k
}

func unlessZero[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func distribution[T Quantity](name string, target *Distribution[T], otherwise T) key {
	k := key{name, scalar(func(text string) (err error) {
		*target, err = Parse[T](text)
		return err
	}), unlessZero(otherwise)}
	if target.varies() {
		k.value = target.String()
	} else if target.given() {
		k.value = target.Quantile(0)
	}
	return k
}

// object takes a YAML mapping or, as the flag does, JSON text. It adds to what is there.
func object(name string, target *map[string]any) key {
	k := key{name: name, read: func(node *yaml.Node) error {
		var fields map[string]any
		err := node.Decode(&fields)
		if node.Kind == yaml.ScalarNode {
			err = yaml.Unmarshal([]byte(node.Value), &fields)
		}
		if _, notJSON := json.Marshal(fields); err != nil || notJSON != nil || fields == nil {
			return errors.New("give names and values, such as {top_k: 1}")
		}
		*target = jsontext.Merge(*target, fields)
		return nil
	}}
	if len(*target) > 0 {
		k.value = *target
	}
	return k
}

// header takes "name: value" or a list of them, quoted or not. Its errors quote no value, which may be a secret.
func header(target *http.Header) key {
	add := func(name, value string) error {
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || value == "" {
			return errors.New(`give names and values, such as ["x-priority: low"]`)
		}
		if *target == nil {
			*target = http.Header{}
		}
		target.Add(name, value)
		return nil
	}
	k := key{name: "header", read: func(node *yaml.Node) error {
		for _, item := range items(node) {
			var pairs map[string]string
			if item.Decode(&pairs) != nil {
				name, value, _ := strings.Cut(item.Value, ":")
				pairs = map[string]string{name: value}
			}
			for name, value := range pairs {
				if err := add(name, value); err != nil {
					return err
				}
			}
		}
		return nil
	}}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(*target)) {
		for _, value := range (*target)[name] {
			lines = append(lines, name+": "+value)
			k.value = lines
		}
	}
	return k
}

// useTokenizer keeps the hub and the callback of the finder that the class started with.
func (c *Class) useTokenizer(name string) {
	finder := &loadgen.TokenizerFinder{Name: name}
	if old := c.Prompts.Finder; old != nil {
		finder.Hub, finder.NoServer, finder.OnMissing = old.Hub, old.NoServer, old.OnMissing
	}
	c.Prompts.Tokenizer, c.Prompts.Server, c.Prompts.Finder = nil, nil, finder
}

func (c *Class) addSLO(text string) error {
	c.SLO = strings.TrimPrefix(c.SLO+","+text, ",")
	_, err := new(loadgen.Result).Meets(text)
	return err
}

func readText(text string) (string, error) { return text, nil }

func readAPI(text string) (loadgen.API, error) {
	if text = strings.ToLower(text); !slices.Contains(protocol.Names(), text) {
		return "", unknown("API", text, protocol.Names())
	}
	return loadgen.API(text), nil
}

func readWhole(text string) (int, error) {
	fromZero := counts
	fromZero.least = 0
	count, err := fromZero.parseWhole(text)
	return int(count), err
}

func readRatio(text string) (float64, error) {
	ratio, err := readNumber(text)
	if err != nil || ratio == 0 || ratio > 1 {
		return 0, fmt.Errorf("%q is not above 0 and at most 1, such as 0.8", text)
	}
	return ratio, nil
}

func readDuration(text string) (time.Duration, error) {
	ns, err := times.parse(text, 1)
	return time.Duration(ns), err
}

func readBurstiness(text string) (float64, error) {
	if strings.EqualFold(strings.TrimPrefix(text, "."), "inf") {
		return math.Inf(1), nil
	}
	shape, err := readNumber(text)
	if err != nil || shape == 0 {
		return 0, fmt.Errorf("%q is neither a number above 0 nor inf", text)
	}
	return shape, nil
}

func readBool(text string) (value bool, err error) {
	if yaml.Unmarshal([]byte(strings.ToLower(text)), &value) != nil {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return value, nil
}
