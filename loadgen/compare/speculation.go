package compare

// An acceptance is the mean acceptance length on each side. Zero means that none was reported.
// It explains a change, and is not judged.
type acceptance struct {
	Old float64 `json:"old,omitzero"`
	New float64 `json:"new,omitzero"`
}

func (g group) acceptLength() float64 {
	var sum, count float64
	for _, r := range g {
		if length := r.Figures["accept_length"]; length > 0 {
			sum, count = sum+length, count+1
		}
	}
	return sum / max(count, 1)
}

func (a acceptance) known() bool { return a != acceptance{} }

func (a acceptance) texts() (old, current string) {
	text := func(length float64) string {
		if length == 0 {
			return "none"
		}
		return digits(length)
	}
	return text(a.Old), text(a.New)
}
