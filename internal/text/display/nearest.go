package display

import "strings"

// Nearest returns the name that takes the fewest edits to make from what was typed, whatever its case.
// Of names that are equally near, it returns the first. It returns "" if none has over half in common.
func Nearest(typed string, names []string) (nearest string) {
	const longest = 100
	typed = strings.ToLower(typed[:min(len(typed), longest)])
	fewest := -1
	for _, name := range names {
		n := edits(typed, strings.ToLower(name))
		if 2*n < len(typed)+len(name) && (fewest < 0 || n < fewest) {
			nearest, fewest = name, n
		}
	}
	return nearest
}

// edits counts the bytes to remove from a and b until they are equal. Unlike a distance that
// allows replacements, it does not make every short name near to everything.
func edits(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			if a[i] == b[j] {
				diagonal++
			}
			diagonal, common[j+1] = common[j+1], max(diagonal, common[j], common[j+1])
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
