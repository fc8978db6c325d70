package pattern

import (
	"errors"
	"regexp/syntax"
	"slices"
	"unicode"
)

// endOfText is read in place of a character after the last one.
const endOfText rune = -1

// A state lists the instructions at which a backtracking matcher could be, in the order
// in which it would try them. It is a string of runes so that it can key a map.
type state string

// determinize builds every state that program can reach.
func determinize(program *syntax.Prog, sets []charset, lookaheads []lookahead) (*Pattern, error) {
	classOf, samples, err := classify(sets)
	if err != nil {
		return nil, err
	}
	samples = append(samples, endOfText)
	p := &Pattern{classOf: classOf, width: len(samples)}
	w := walker{program: program, lookaheads: lookaheads, seen: make([]bool, len(program.Inst))}
	states := []state{"", state(rune(program.Start))}
	rows := map[state]int{states[0]: 0, states[1]: 1}
	for row := 0; row < len(states); row++ {
		if len(states) > maxStates {
			return nil, errTooComplex
		}
		for _, r := range samples {
			next, matched := w.advance(states[row], r)
			if _, known := rows[next]; !known {
				rows[next] = len(states)
				states = append(states, next)
			}
			s := step(rows[next]*p.width) << 1
			if matched {
				s |= 1
			}
			p.steps = append(p.steps, s)
		}
	}
	if slices.ContainsFunc(p.steps[p.width:2*p.width], step.matched) {
		return nil, errors.New("a pattern that matches empty text is not supported")
	}
	return p, nil
}

// classify groups the characters that belong to the same sets, and picks one of each group.
func classify(sets []charset) (classOf []uint8, samples []rune, err error) {
	var distinct []charset
	edges := []rune{0, unicode.MaxRune + 1}
	for _, set := range sets {
		if !slices.ContainsFunc(distinct, func(seen charset) bool { return slices.Equal(seen, set) }) {
			distinct = append(distinct, set)
			for _, s := range set {
				edges = append(edges, s.lo, s.hi+1)
			}
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)

	classOf = make([]uint8, 0, unicode.MaxRune+1)
	classes := map[string]int{}
	membership := make([]byte, len(distinct))
	for i, lo := range edges[:len(edges)-1] {
		clear(membership)
		for j, set := range distinct {
			if set.contains(lo) {
				membership[j] = 1
			}
		}
		class, known := classes[string(membership)]
		if !known {
			if class = len(samples); class == maxClasses {
				return nil, nil, errTooComplex
			}
			classes[string(membership)] = class
			samples = append(samples, lo)
		}
		classOf = append(classOf, slices.Repeat([]uint8{uint8(class)}, int(edges[i+1]-lo))...)
	}
	return classOf, samples, nil
}

// A walker runs a program over one character.
type walker struct {
	program    *syntax.Prog
	lookaheads []lookahead
	seen       []bool
	next       []rune
}

// advance returns the state after r, and whether a match ends before r. What backtracking
// would have tried only after that match is dropped.
func (w *walker) advance(from state, r rune) (to state, matched bool) {
	clear(w.seen)
	w.next = w.next[:0]
	for _, pc := range from {
		if matched = w.follow(uint32(pc), r); matched {
			break
		}
	}
	return state(w.next), matched
}

func (w *walker) follow(pc uint32, r rune) (matched bool) {
	if w.seen[pc] {
		return false
	}
	w.seen[pc] = true
	switch inst := &w.program.Inst[pc]; inst.Op {
	case syntax.InstMatch:
		return true
	case syntax.InstAlt:
		return w.follow(inst.Out, r) || w.follow(inst.Arg, r)
	case syntax.InstNop:
		return w.follow(inst.Out, r)
	case syntax.InstCapture:
		ahead := w.lookaheads[inst.Arg/2-1]
		return (ahead.set.contains(r) || r == endOfText && ahead.atEnd) && w.follow(inst.Out, r)
	default:
		if inst.MatchRune(r) {
			w.next = append(w.next, rune(inst.Out))
		}
		return false
	}
}
