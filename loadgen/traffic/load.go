package traffic

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	maxFile    = 1 << 20
	maxClasses = 64
	maxStages  = 256
)

// Load reads a traffic file: YAML of up to 1 MiB, with up to 64 classes and 256 stages. Each class
// starts as a copy of defaults, and a file with no classes has that one. Paths in the file are
// relative to its folder. An error names the line.
func Load(path string, defaults Class) (File, error) {
	text, err := files.Read(path, maxFile)
	if err != nil {
		return File{}, err
	}
	l := loader{dir: filepath.Dir(path), defaults: defaults}
	if err := l.read(text); err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return l.File, nil
}

type loader struct {
	File
	dir      string
	defaults Class
}

// A lineError is a mistake at one place in the file.
type lineError struct {
	line int
	error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.error) }
func (e lineError) Unwrap() error { return e.error }

// at gives an error a node's line and a subject, unless it has a line already.
func at(node *yaml.Node, subject string, err error) error {
	if _, placed := errors.AsType[lineError](err); err == nil || placed {
		return err
	}
	return lineError{node.Line, fmt.Errorf("%s: %w", subject, err)}
}

func (l *loader) read(text []byte) error {
	var document, another yaml.Node
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" ")) // as pasted from a web page
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s; indent with spaces, drop any ``` lines, and quote a value that has a colon and a space", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&another); !errors.Is(err, io.EOF) && (err != nil || !isNull(another.Content[0])) {
		return errors.New("more follows the end of the first YAML document: give one")
	}
	if len(document.Content) > 0 {
		root := document.Content[0]
		_, err := readKeys(root, []key{
			{name: "classes", read: l.readClasses}, {name: "stages", read: l.readStages},
			field("burstiness", &l.Burstiness, readBurstiness),
		})
		if err != nil {
			return at(root, "a traffic file has classes and stages", err)
		}
	}
	if len(l.Classes)+len(l.Stages) == 0 {
		return errors.New("the file has no classes and no stages")
	}
	if len(l.Classes) == 0 {
		l.Classes = Mix{l.defaults}
	}
	return nil
}

func (l *loader) readClasses(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode {
		return errors.New(`give each class under its name, as in "chat: {isl: 200}", and not in a list`)
	}
	classes, err := entries(node)
	if err != nil {
		return err
	}
	if len(classes) > maxClasses {
		return fmt.Errorf("there are %d, and the limit is %d", len(classes), maxClasses)
	}
	for _, entry := range classes {
		c, err := l.readClass(entry.name.Value, entry.value)
		if err == nil && len(l.Classes) > 0 && (c.Share == 0) != (l.Classes[0].Share == 0) {
			err = errors.New("give every class a share, or none for equal shares")
		}
		if err != nil {
			return at(entry.name, "class "+strconv.Quote(entry.name.Value), err)
		}
		l.Classes = append(l.Classes, c)
	}
	return nil
}

func (l *loader) readClass(name string, node *yaml.Node) (Class, error) {
	// The keys are read twice: what they say alone decides which of the defaults apply.
	var own Class
	if _, err := readKeys(node, own.keys(l.path)); err != nil {
		return own, err
	}
	c := l.defaults.under(own)
	c.Name = name
	_, err := readKeys(node, c.keys(l.path))
	return c, cmp.Or(err, c.validate())
}

// under returns the defaults that can stand beside a class's own keys.
func (c Class) under(own Class) Class {
	c.Header = c.Header.Clone()
	if own.Dataset != "" {
		c.ISL, c.Turns, c.Think, c.SystemLen = own.ISL, own.Turns, own.Think, 0
		c.Prompts.ISL, c.Prompts.RangeRatio, c.Prompts.PrefixLen, c.Prompts.Prefixes, c.Prompts.TokenIDs = 0, 0, 0, 0, false
	}
	if own.API != "" && !protocol.Templated(string(own.API)) {
		c.Prompts.Images, c.Prompts.ImageSize, c.Prompts.Tools = 0, image.Point{}, nil
	}
	if own.generatedKey() != "" {
		c.Dataset = ""
	}
	if own.Turns.given() && !own.converses() {
		c.Think = own.Think
	}
	return c
}

func (l *loader) path(name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(l.dir, name)
	}
	_, err := os.Stat(name)
	return name, err
}

func (l *loader) readStages(node *yaml.Node) error {
	stages := items(node)
	if len(stages) > maxStages {
		return fmt.Errorf("there are %d, and the limit is %d", len(stages), maxStages)
	}
	for i, item := range stages {
		s := loadgen.Stage{}
		given, err := readKeys(item, stageKeys(&s))
		number := strconv.Itoa(i + 1)
		switch {
		case err != nil:
		case !given["duration"]:
			err = errors.New("give it a duration")
		case given["rate"] == given["concurrency"]:
			err = errors.New("give it either a rate or a concurrency")
		case given["concurrency"] && s.Concurrency == 0:
			err = errors.New("a concurrency starts at 1 or more; for a pause, give a rate of 0")
		case s.Name != "" && slices.ContainsFunc(l.Stages, func(earlier loadgen.Stage) bool { return earlier.Name == s.Name }):
			err = fmt.Errorf("an earlier one is also called %q", s.Name)
		}
		if err != nil {
			return at(item, "stage "+cmp.Or(s.Name, number), err)
		}
		l.Stages = append(l.Stages, s)
	}
	return nil
}
