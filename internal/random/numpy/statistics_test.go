package numpy

import "testing"

func TestStatistics(t *testing.T) {
	values := []float64{2, 4, 4, 4, 5, 5, 7, 9}
	got := [...]float64{Sum(values), Mean(values), Std(values), Percentile(values, 0), Percentile(values, 50), Percentile(values, 75), Percentile(values, 100)}
	if want := [...]float64{40, 5, 2, 2, 4.5, 5.5, 9}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
