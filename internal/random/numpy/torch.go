package numpy

// Torch is PyTorch's torch.Generator for the CPU.
type Torch struct{ mt mt19937 }

// NewTorch is torch.Generator().manual_seed(seed).
func NewTorch(seed uint32) *Torch {
	t := new(Torch)
	t.mt.seed(seed)
	return t
}

// Ints is torch.randint(low, high, (n,)), for a range of fewer than 2²⁸ values.
// It panics unless low < high.
func (t *Torch) Ints(low, high, n int) []int {
	return draw(func(low, high int) int { return low + int(uint64(t.mt.uint32())%(span(low, high)+1)) }, low, high, n)
}
