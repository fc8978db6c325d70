package inferencex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Problem is something wrong at one place in a file.
type Problem struct {
	File    string
	Line    int    // 0 when it concerns the whole file
	Key     string // the config that it is in, if any
	Message string
	Warning bool // worth knowing, but no reason to fail
	unknown bool // it is about a field that a later schema may have
}

func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += fmt.Sprintf(":%d", p.Line)
	}
	if p.Warning {
		text += ": warning"
	}
	if p.Key != "" {
		text += ": " + p.Key
	}
	switch {
	case p.unknown && p.Warning:
		message, _, _ := strings.Cut(p.Message, "; its fields are ")
		return text + ": " + message + ", which is ignored"
	case p.unknown:
		return text + ": " + p.Message + "; --allow-unknown makes this a warning"
	}
	return text + ": " + p.Message
}

// Problems is an error that lists its causes, one a line.
type Problems []Problem

func (ps Problems) Error() string {
	const most = 20
	var lines []string
	for _, p := range ps[:min(len(ps), most)] {
		lines = append(lines, p.String())
	}
	if len(ps) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-most))
	}
	return strings.Join(lines, "\n")
}

// Errors returns the problems that are not warnings.
func (ps Problems) Errors() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Warning })
}

// err returns the problems that are not warnings, or nil if there are none.
func (ps Problems) err() error {
	if failures := ps.Errors(); len(failures) > 0 {
		return failures
	}
	return nil
}

// AllowUnknown turns the problems of unknown fields into warnings, in place.
func (ps Problems) AllowUnknown() {
	for i := range ps {
		ps[i].Warning = ps[i].Warning || ps[i].unknown
	}
}

func (ps Problems) inLineOrder() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return ps
}
