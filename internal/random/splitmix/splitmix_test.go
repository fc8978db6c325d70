package splitmix

import "testing"

func TestMixGivesThePublishedSequence(t *testing.T) {
	for index, want := range []uint64{0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4, 0x06c45d188009454f} {
		if got := Mix(0, uint64(index)); got != want {
			t.Errorf("output %d is %#x, want %#x", index, got, want)
		}
	}
}
