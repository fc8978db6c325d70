package traffic_test

import (
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func parse[T traffic.Quantity](t testing.TB, text string) traffic.Distribution[T] {
	t.Helper()
	d, err := traffic.Parse[T](text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestCountsHaveTheirQuantiles(t *testing.T) {
	for text, want := range map[string]map[float64]int{
		"512":                                     {0: 512, 1: 512},
		" 1.5K ":                                  {0.5: 1536},
		"uniform(256, 1k)":                        {0: 256, 0.5: 640, 1: 1024},
		"Uniform (max=3, min=1)":                  {0.33: 1, 0.34: 2, 0.66: 2, 0.67: 3},
		"normal(mean=300, sd=100)":                {0: 1, 0.5: 300, 0.99: 533},
		"normal(300, 100, min=250, max=400)":      {0.1: 250, 0.5: 300, 0.99: 400},
		"normal(300, 0)":                          {0: 300, 1: 300},
		"lognormal(median=200, p99=2k)":           {0.5: 200, 0.99: 2048},
		"lognormal(p90=900, median=200, max=1k)":  {0.5: 200, 0.9: 900, 0.99: 1024},
		"lognormal(median=1000, mean=1648.72127)": {0.5: 1000, 0.8413447: 2718},
		"exponential(mean=1000)":                  {0.5: 693},
		"choice(4k:30, 128:70)":                   {0: 128, 0.69: 128, 0.71: 4096},
		"choice(128: 70%, 4k: 30%, max=1k)":       {0.69: 128, 0.71: 1024},
		"choice(1, 2)":                            {0.49: 1, 0.51: 2},
	} {
		d := parse[int](t, text)
		for p, value := range want {
			if got := d.Quantile(p); got != value {
				t.Errorf("%s at %g is %d, want %d", text, p, got, value)
			}
		}
	}
}

func TestTimesHaveTheirQuantiles(t *testing.T) {
	for text, want := range map[string]map[float64]time.Duration{
		"0":                            {1: 0},
		"1.5":                          {0: 1500 * time.Millisecond},
		"200 ms":                       {0: 200 * time.Millisecond},
		"uniform(0, 2s)":               {0.25: 500 * time.Millisecond},
		"lognormal(median=5s, p99=1m)": {0.5: 5 * time.Second, 0.99: time.Minute},
		"normal(mean=1s, sd=1s)":       {0.1: 0},
		"choice(0:1, 1m30s:1)":         {0.4: 0, 0.6: 90 * time.Second},
	} {
		d := parse[time.Duration](t, text)
		for p, value := range want {
			if got := d.Quantile(p); got != value {
				t.Errorf("%s at %g is %v, want %v", text, p, got, value)
			}
		}
	}
}

func TestImpossibleDistributionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "not a number",
		"0":                                 "not from 1 to 16777216",
		"2.5":                               "not a whole number",
		"nan":                               "not a number",
		"5s":                                "not a number",
		"lognorm(median=1, p99=2)":          "the nearest is lognormal",
		"normal(mean=3, std=1)":             "the nearest is sd",
		"normal(mean=3)":                    "sd is missing",
		"normal(mean=3, sd=-1)":             "not a number",
		"normal(mean=3, mean=4, sd=1)":      "given twice",
		"normal(mean=300, sd=1, max=100)":   "mean must be from min to max",
		"uniform(9, 2)":                     "min must not be above max",
		"uniform(1, 2":                      "closing bracket",
		"uniform(1,000, 2,000)":             "not from 1",
		"uniform(1, 2, 3)":                  "needs a name",
		"lognormal(200, 2k)":                "needs a name",
		"lognormal(median=200, p99=100)":    "p99 must not be below the median",
		"lognormal(median=2, p90=3, p99=4)": "one of p90",
		"choice(128:0)":                     "above 0",
		"choice(min=1)":                     "values to choose from",
		"choice(" + strings.Repeat("1,", 2000) + "1)": "1024 values at most",
	} {
		_, err := traffic.Parse[int](text)
		wantError(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"512", "uniform(256, 1k)", "normal(mean=300, sd=100, min=16)", "lognormal(median=5s, p99=1m, max=1h)",
		"lognormal(median=2, mean=9)", "choice(128:70, 4k:30%)", "exponential(0)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkParsed(t, text, 1, 1<<24)
		checkParsed(t, text, 0, 100*24*time.Hour)
	})
}

// checkParsed wants quantiles that rise and are in range, and a text that reads back the same.
func checkParsed[T traffic.Quantity](t *testing.T, text string, least, most T) {
	d, err := traffic.Parse[T](text)
	if err != nil {
		return
	}
	again := parse[T](t, d.String())
	for _, p := range []float64{0, 0.01, 0.5, 0.99, 1} {
		value := d.Quantile(p)
		if value < least || value > most || value != again.Quantile(p) || again.String() != d.String() {
			t.Fatalf("%q at %g is %v, after %v; %s gives %v", text, p, value, least, again, again.Quantile(p))
		}
		least = value
	}
}
