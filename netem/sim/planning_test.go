package sim

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vipeer-cdn/vipeer/netem/topo"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// planned returns the peak hour's origin bytes and all of them, as shares of those without a plan.
func planned(t *testing.T, c Config) (peak, total float64, with *Result) {
	without, with := run(t, c, "repprob"), run(t, c, "repprob:plan=on")
	if without.FillBytes != 0 || with.Failed != 0 || with.RequestedBytes != without.RequestedBytes {
		t.Errorf("%d bytes were filled without a plan; with one, %d requests failed", without.FillBytes, with.Failed)
	}
	return float64(with.PeakOriginBytes) / float64(without.PeakOriginBytes), float64(with.OriginBytes) / float64(without.OriginBytes), with
}

func TestAnnouncedReleasesCutThePeakByAQuarter(t *testing.T) {
	c := Config{Fleet: must(topo.Tree(topo.Options{}))(t).Fleet, Warmup: 0.5, Seed: 1}
	c.Trace = generate(t, c.Fleet, workload.Spec{Kind: "daily"})
	if peak, total, r := planned(t, c); peak > 0.75 || total > 1 || r.FillOriginBytes == 0 || r.FillOriginBytes > r.FillBytes {
		t.Errorf("the peak is %.3f and the total %.3f, with fills of %d bytes, %d from the origin", peak, total, r.FillBytes, r.FillOriginBytes)
	}
}

func TestPlansFromPastViewsAloneDoNoHarm(t *testing.T) {
	if os.Getenv("VIPEER_HEAVY") == "" {
		t.Skip("set VIPEER_HEAVY to make half a year of plans")
	}
	c := Config{Fleet: zoo(t, "Renater2010"), Seed: 1}
	log := workload.Source{File: filepath.Join(os.Getenv("VIPEER_TESTDATA"), "viewing", "movietweetings-100k.dat")}
	c.Trace = must(workload.Read(log, NetworkOf(c.Fleet), 1))(t)
	if peak, total, _ := planned(t, c); peak > 1.01 || total > 1.01 {
		t.Errorf("the peak is %.3f and the total %.3f", peak, total)
	}
}
