package report

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"gonum.org/v1/plot"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/lab"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

const markup = `=../<script>alert("x")</script>`

// resultsOf makes up the runs of a workload that is called markup.
func resultsOf(strategies []string, seeds []uint64, fill func(run *experiment.Run, strategy int)) *experiment.Results {
	p := experiment.Parameters{
		File: markup, Strategies: strategies, Baseline: strategies[0], Sizes: []experiment.Size{{Times: 2}, {Times: 1}}, Seeds: seeds,
		Workloads: []experiment.Workload{{Name: markup, Warmup: new(fleet.Share)}, {Name: "plain", Warmup: new(fleet.Share)}},
	}
	var runs []*experiment.Run
	for _, w := range p.Workloads {
		for _, seed := range seeds {
			for _, size := range p.Sizes {
				for i, strategy := range strategies {
					runs = append(runs, &experiment.Run{Workload: w.Name, Strategy: strategy, Size: size, Seed: seed})
					fill(runs[len(runs)-1], i)
				}
			}
		}
	}
	return experiment.Summarize(p, runs)
}

func simulated(run *experiment.Run, strategy int) {
	run.Sim = &sim.Result{OriginBytes: int64(run.Seed) * 10e9, MeanHops: 2, WrittenBytes: int64(run.Seed) * int64(strategy+1) * 1e9}
}

func written(t *testing.T, r *experiment.Results) (dir string, page []byte) {
	t.Helper()
	dir = t.TempDir()
	if err := Write(dir, r); err != nil {
		t.Fatal(err)
	}
	page, _ = os.ReadFile(filepath.Join(dir, Page))
	return dir, page
}

func TestUsersWordsStayTextAndThePageLoadsNothing(t *testing.T) {
	r := resultsOf([]string{"lce", markup}, []uint64{1, 2}, simulated)
	dir, page := written(t, r)
	document, err := html.Parse(bytes.NewReader(page))
	if err != nil || !bytes.Contains(page, []byte("&lt;script&gt;")) {
		t.Fatal("the name is not shown: ", err)
	}
	for n := range document.Descendants() {
		if n.Type == html.ElementNode && slices.Contains([]string{"script", "link", "img"}, n.Data) {
			t.Errorf("there is a %s", n.Data)
		}
		for _, a := range n.Attr {
			if a.Key != "href" || a.Val[0] == '#' {
				continue
			}
			if file, err := os.ReadFile(filepath.Join(dir, a.Val)); err != nil || !filepath.IsLocal(a.Val) {
				t.Errorf("%s is not in the report", a.Val)
			} else if strings.HasSuffix(a.Val, ".svg") && (xml.Unmarshal(file, new(struct{})) != nil || !bytes.Contains(file, []byte("@font-face"))) {
				t.Errorf("%s is no SVG with its font", a.Val)
			} else if strings.HasSuffix(a.Val, ".pdf") && !bytes.Contains(file, []byte("/FontFile")) {
				t.Errorf("%s has no font", a.Val)
			}
		}
	}
	if rows, err := csv.NewReader(bytes.NewReader(CSV(r))).ReadAll(); err != nil || len(rows) != 1+len(r.Runs) || rows[1][0] != "'"+markup {
		t.Errorf("%v, %q", err, rows)
	}
}

func wantLines(t *testing.T, r *experiment.Results, lines ...string) {
	t.Helper()
	text := Text(r)
	for _, line := range lines {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), line) {
			t.Errorf("no %q in:\n%s", line, text)
		}
	}
}

func TestTheDrawIsSetAgainstAlwaysAndNever(t *testing.T) {
	three := []string{"repprob:headroom=8", "repprob:draw=always:headroom=8", "repprob:draw=never:headroom=8"}
	wantLines(t, resultsOf(three, []uint64{1, 2}, simulated),
		"draw=never:headroom=8 15.00 ±63.54", "draw=never:headroom=8 1.000 ±0.000 1.000 ±0.000 3.00 ±0.00")
	if text := Text(resultsOf(three[:2], []uint64{1}, simulated)); strings.Contains(text, "Always and never") || strings.Contains(text, "±") {
		t.Errorf("two strategies and one seed gave:\n%s", text)
	}
}

func TestALabReportHasItsViewersLinksAndNotes(t *testing.T) {
	r := resultsOf([]string{"lce"}, []uint64{1}, func(run *experiment.Run, _ int) {
		run.Lab = &lab.Result{Viewing: lab.Viewing{Players: 3, Bitrate: 8e5}, Notes: []string{"the machine was busy"}, Links: []lab.LinkResult{
			{Between: [2]string{"a", "b"}, Configured: lab.Quality{Rate: 1e8}, Measured: lab.Quality{Rate: 9.5e7}},
		}}
	})
	r.Parameters.Lab = &experiment.Lab{}
	wantLines(t, r, "a - b 100.0 95.0", "bitrate (kbit/s)", "Note: the machine was busy")
	_, page := written(t, r)
	for _, want := range []string{"links-rate.pdf", "plain-bitrate.pdf", "plain-startup_mean_seconds.pdf", "the machine was busy"} {
		if !bytes.Contains(page, []byte(want)) {
			t.Errorf("the page has no %s", want)
		}
	}
}

func TestAFailureThatIsNotMeasuredIsPointedOut(t *testing.T) {
	r := resultsOf([]string{"lce"}, []uint64{1}, func(run *experiment.Run, _ int) {
		run.Sim = &sim.Result{Seconds: 20, RequestedBytes: 2, Timeline: []sim.Period{{RequestedBytes: 1}, {Start: 10, RequestedBytes: 1}, {Start: 20, RequestedBytes: 1}}}
	})
	r.Parameters.Failures = []sim.Failure{{At: 1e9, For: 1e9}, {At: 15e9}, {At: 60e9}}
	wantLines(t, r, "at 1s is over before the warm-up", "at 1m0s comes after the end")
	if text := Text(r); strings.Contains(text, "at 15s") {
		t.Error(text)
	}
}

func TestAxesEndOnRoundTicks(t *testing.T) {
	for want, c := range map[string][2]float64{"0 20 40 60 80 100": {0, 100}, "0.0 0.2 0.4 0.6 0.8 1.0": {0, 0}, "0.95 1.00 1.05 1.10 1.15": {0.97, 1.12}, "0 1 2 3 4 5": {0, 4.2}} {
		var axis plot.Axis
		span(&axis, c[0], c[1])
		if got := strings.Join(collect(axis.Tick.Marker.Ticks(0, 0), func(t plot.Tick) string { return t.Label }), " "); got != want {
			t.Errorf("%v: %s", c, got)
		}
	}
}
