//go:build integration

package report_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// A browser is a tab of headless Chromium. Its test fails on any console message, uncaught
// exception or request for something other than a page.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.WindowSize(1280, 2600), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for flag := range strings.FieldsSeq(`headless disable-gpu disable-quic no-first-run
		disable-background-networking disable-component-update disable-sync`) {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stopClock := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	ctx, stopProgram := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stopProgram()
		stopClock()
		watchers.Wait()
	})
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for message, err := range messages {
			if err == nil {
				t.Errorf("the console says: %v", message)
			}
		}
	})
	watchers.Go(func() { checkRequests(t, requests) })
	return browser{t, ctx}
}

func checkRequests(t *testing.T, requests iter.Seq2[network.EventRequestWillBeSent, error]) {
	pages := 0
	for event, err := range requests {
		switch {
		case err != nil: // the tab has closed
		case strings.HasSuffix(event.Request.URL, "/report.html"):
			pages++
		case event.Request.URL != "data:,":
			t.Errorf("the page requested %s", event.Request.URL)
		}
	}
	if pages == 0 {
		t.Error("not even the request for the page was seen")
	}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b browser) open(paths ...string) {
	b.t.Helper()
	path, _ := write(b.t, "report.html", paths...)
	b.do(chromedp.Navigate("file://" + path))
}

// texts returns the text of every element that a selector matches.
func (b browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector))
}

func (b browser) wantCounts(counts map[string]int) {
	b.t.Helper()
	for selector, want := range counts {
		if got := len(b.texts(selector)); got != want {
			b.t.Errorf("%d elements match %s, want %d", got, selector, want)
		}
	}
}

func (b browser) wantText(selector string, parts ...string) {
	b.t.Helper()
	text := strings.Join(b.texts(selector), "\n")
	if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		b.t.Errorf("%s says %q, want all of %q", selector, text, parts)
	}
}

// hover moves the mouse to the middle of an element, and returns where that is.
func (b browser) hover(selector string) (x, y float64) {
	b.t.Helper()
	at := evaluate[[]float64](b, fmt.Sprintf(`{
		const box = document.querySelector(%q).getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]}`, selector))
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]))
	return at[0], at[1]
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.querySelector(%q).click()`, selector)))
}

func TestIntegrationPageInChromium(t *testing.T) {
	b := newBrowser(t)
	t.Run("a sweep", func(t *testing.T) { checkSweep(browser{t, b.ctx}) })
	t.Run("results that lack figures", func(t *testing.T) { checkSparse(browser{t, b.ctx}) })
	t.Run("rates with an objective", func(t *testing.T) { checkRates(browser{t, b.ctx}) })
	t.Run("one run of a mix", func(t *testing.T) { checkMix(browser{t, b.ctx}) })
	t.Run("embeddings", func(t *testing.T) { checkBatches(browser{t, b.ctx}) })
	t.Run("two folders", func(t *testing.T) { checkComparison(browser{t, b.ctx}) })
	t.Run("1500 points", func(t *testing.T) { checkLarge(browser{t, b.ctx}) })
}

func checkSweep(b browser) {
	dir := sweep(b.t, []int{2, 8}, 7, func(r *loadgen.Result) {
		r.Settings.Model, r.Labels["note"] = markup, markup
		r.Warnings = []loadgen.Warning{{Code: "simulated", Message: markup}}
		r.Server.Metrics.Samples = []loadgen.ServerSample{{Queued: new(1.0)}, {UnixMilli: 1000, Queued: new(3.0)}}
		if r.Settings.GPUs == 8 && r.Settings.Concurrency == 64 {
			r.InvalidReasons = []string{"too many failures"}
		}
	})
	steady := resultstest.Point{TP: 1, Concurrency: 16, Waves: resultstest.Steady(1)}.Result()
	steady.Settings.Model, steady.Warnings = markup, []loadgen.Warning{{Code: "simulated"}}
	fixture.Save(b.t, dir, "steady.json", steady)
	b.open(dir)
	b.wantCounts(map[string]int{
		"#tradeoff .mark.simulated": 14, "#tradeoff .mark.invalid": 1, "#tradeoff .frontier": 1, "#panels figure:first-child .mark": 15,
		"#detail .chart": 9, "#table tbody tr": 15, "tbody .badge.invalid": 1, "img": 0, "script": 2, "#tooltip[hidden]": 1,
	})
	b.wantText("title", markup)
	b.wantText("h1", markup)
	b.wantText("#detail", markup)

	x, y := b.hover(`#tradeoff [data-key="tp1"] .mark`)
	b.wantText("#tooltip:not([hidden])", "tp1", "conc 16", "simulated", "Tokens/s per user100", "Median TPOT10 ms")
	b.do(chromedp.MouseClickXY(x, y))
	b.wantText("#detail", "steady.json")

	b.click("th:nth-child(5) button")
	b.wantText("tbody tr:first-child", "tp8conc 1")
	b.click("th:nth-child(5) button")
	b.wantText("tbody tr:first-child", "tp2conc 64")
	b.click("#log")
	b.click("#legend button:last-child")
	b.wantCounts(map[string]int{"#tradeoff .mark": 8, "tbody tr": 8})

	frontier := evaluate[[][]float64](b, `paretoFrontier([[1, 9], [2, 3], [3, 5], [3, 4], [7, 1], [6, 1]])`)
	if got := fmt.Sprint(frontier); got != "[[1 9] [3 5] [7 1]]" {
		b.t.Errorf("the frontier is %s", got)
	}

	b.wantToFitAPhone()
}

func (b browser) wantToFitAPhone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(360, 740), chromedp.Reload())
	defer b.do(chromedp.EmulateViewport(1280, 2600))
	if width := evaluate[int](b, `document.documentElement.scrollWidth`); width > 360 {
		b.t.Errorf("on a phone the page is %d pixels wide", width)
	}
}

func checkRates(b browser) {
	b.open(rateSweep(b.t, func(r *loadgen.Result) {
		r.Failed, r.Errors = 1, map[loadgen.ErrorKind]loadgen.ErrorCount{"timeout": {Count: 1, Example: markup}}
		r.Diagnosis = []loadgen.Diagnosis{{Cause: loadgen.CauseQueueing, Evidence: markup, Advice: markup}}
		r.Settings.Goodput.TTFT = time.Nanosecond // a goodput of 0 is drawn too
	}))
	b.wantCounts(map[string]int{"#panels .limit": 1, "#errors tbody tr": 4, "#table .badge.meets": 2, "#table .badge.misses": 2, "img": 0})
	b.wantText("#panels", "SLO 100 ms", "Offered rate, arrivals/s", "Goodput", "$ per million tokens")
	b.wantText("#selected option:checked", "20 req/s")
	for _, part := range []string{"#conclusion", "#errors", "#detail"} {
		b.wantText(part, markup)
	}
	b.wantToFitAPhone()
}

// simulate saves a run against the simulator.
func simulate(t *testing.T, dir string, cfg loadgen.Config) {
	cfg.URL = loadgentest.NewServer(t, loadgentest.Options{}).URL
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	fixture.Save(t, dir, fmt.Sprint(cfg.Concurrency, ".json"), res)
}

func checkMix(b browser) {
	dir, short := b.t.TempDir(), traffic.Fixed(8)
	simulate(b.t, dir, loadgen.Config{
		Workload: traffic.Mix{{Name: "<img>", ISL: short, OSL: short, SLO: "p99_ttft<=1ns"}, {Name: "chat", ISL: short, OSL: short, Turns: traffic.Fixed(2)}},
		Stages:   []loadgen.Stage{{Name: "calm", Duration: time.Second, Rate: 100}, {Name: "<img>", Duration: time.Second, Rate: 200}},
	})
	b.open(dir)
	b.wantText("header", "2 stages")
	b.wantText("#conclusion", "The run misses its SLO", "for class <img> missed")
	b.wantText("#detail h3", "By class", "By stage", "By turn")
	b.wantText("#detail figcaption", "p90median")
	b.wantCounts(map[string]int{"#detail tbody tr": 6, "#detail td .badge.misses": 1, "img": 0})
	b.wantToFitAPhone()
}

func checkBatches(b browser) {
	dir := b.t.TempDir()
	for _, concurrency := range []int{1, 2} {
		simulate(b.t, dir, loadgen.Config{API: "embeddings", Workload: loadgen.Synthetic{ISL: 8, Batch: 4}, Concurrency: concurrency, Requests: 8})
	}
	b.open(dir)
	b.wantText("#table th", "Inputs/s", "p99 E2EL")
	if shown := evaluate[string](b, `document.querySelector("main").innerText`); strings.Contains(shown, "TTFT") || strings.Contains(shown, "Output") {
		b.t.Errorf("the page has figures that a batch lacks:\n%s", shown)
	}
}

func checkComparison(b browser) {
	before, after := b.t.TempDir(), b.t.TempDir()
	fixture.Save(b.t, before, "a.json", resultstest.Point{TP: 2, Concurrency: 8, Waves: resultstest.Steady(1)}.Result())
	slower := resultstest.Point{TP: 2, Concurrency: 8, Waves: resultstest.Steady(2)}.Result()
	slower.Server.Metrics.AcceptLength = new(2.5)
	slower.Diagnosis = []loadgen.Diagnosis{{Cause: loadgen.CauseQueueing, Evidence: markup}}
	fixture.Save(b.t, after, "a.json", slower)
	b.open(before, after)
	b.wantText("#comparison:not([hidden])", "Failed: 1 of 1 point got slower", "queueing: conc 8: "+markup, "-50.0%", "REGRESSION", "acceptance length–2.50")
	b.wantToFitAPhone()
}

func checkSparse(b browser) {
	dir := b.t.TempDir()
	fixture.Save(b.t, dir, "failed.json", &loadgen.Result{Failed: 3, InvalidReasons: []string{"everything failed"}})
	b.open(dir)
	b.wantCounts(map[string]int{"#speed[hidden]": 1, "#load[hidden]": 1, "#results[hidden]": 1})
	b.wantText("#detail", "everything failed")

	fixture.Save(b.t, dir, "agg_row.json", `{"conc": 4, "tp": 2, "tput_per_gpu": 6, "output_tput_per_gpu": 3, "median_tpot": 0.02}`)
	b.open(dir)
	b.wantCounts(map[string]int{"#tradeoff .mark": 1, "tbody tr": 2})
	b.wantText("#undrawn", "Not drawn")
}

func checkLarge(b browser) {
	b.open(largeSweep(b.t))
	b.wantCounts(map[string]int{"#tradeoff .mark": 1500, "#legend button": 30, "tbody tr": 100})
	b.hover("#tradeoff .ring")
	b.wantText("#tooltip:not([hidden])", "config-", "Total tokens/s per GPU")
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), "tp150 512"))
	b.wantCounts(map[string]int{"tbody tr": 1})
}
