package trace

import "math"

// An idParser turns "1, 2, 3]" into runs, wherever the chunks of it end.
type idParser struct {
	runs         []run
	count, lines int
	done, bad    bool

	id       uint64
	digits   int
	negative bool
	point    bool // a decimal point has followed the digits, as a data frame writes them
	spaced   bool // a space has followed the digits
}

// parse returns how much of chunk it took. It leaves the closing bracket, or a wrong byte.
func (p *idParser) parse(chunk []byte) int {
	for i := 0; i < len(chunk); i++ {
		if p.digits == 0 && !p.negative {
			i += p.parsePlain(chunk[i:])
			if i == len(chunk) {
				break
			}
		}
		switch c, digit := chunk[i], uint64(chunk[i]-'0'); {
		case digit <= 9 && !p.spaced && !p.point && p.id <= (math.MaxUint64-digit)/10:
			p.id, p.digits = p.id*10+digit, p.digits+1
		case c == '.' && p.digits > 0 && !p.spaced && !p.point, c == '0' && p.point && !p.spaced:
			p.point = true
		case c == ',' && p.digits > 0:
			p.endID()
		case isSpace(c) && (p.digits > 0 || !p.negative):
			p.spaced = p.digits > 0
			if c == '\n' {
				p.lines++
			}
		case c == '-' && p.digits == 0 && !p.negative:
			p.negative = true
		case c == ']' && p.digits > 0:
			p.endID()
			p.done = true
			return i
		default:
			p.done, p.bad = true, c != ']' || p.count > 0 || p.negative
			return i
		}
	}
	return len(chunk)
}

// parsePlain takes the ids that are written "12," or " 12,", as nearly all are, and returns
// how many bytes those were. It is where reading a corpus spends its time.
func (p *idParser) parsePlain(chunk []byte) (taken int) {
	const safeDigits = 19
	var id uint64
	var current run
	start := 0
scan:
	for i, c := range chunk {
		switch {
		case c-'0' <= 9:
			id = id*10 + uint64(c-'0')
		case c == ',' && i > start && i-start <= safeDigits:
			if id != current.first+uint64(current.n) {
				p.add(current)
				current = run{first: id}
			}
			current.n++
			id, start, taken = 0, i+1, i+1
		case c == ' ' && i == start:
			start++
		default:
			break scan
		}
	}
	p.add(current)
	return taken
}

func (p *idParser) add(r run) {
	if r.n > 0 {
		p.runs, p.count = appendRun(p.runs, r), p.count+r.n
	}
}

func (p *idParser) endID() {
	if p.negative {
		p.id = -p.id
	}
	p.add(run{p.id, 1})
	p.id, p.digits, p.negative, p.point, p.spaced = 0, 0, false, false, false
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
