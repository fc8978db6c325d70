package jsontext

import "testing"

func TestObjectKeepsTheOrderOfFirstSetting(t *testing.T) {
	var o Object
	o.Set("z", 1)
	o.Set("a\"\x01", nil)
	o.Set("z", []int{2})
	got, err := o.MarshalJSON()
	if want := `{"z": [2], "a\"\u0001": null}`; err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
