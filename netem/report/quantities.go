package report

import (
	"math"
	"strconv"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// A unit is how many of a metric's own make one of it.
type unit struct {
	name string
	size float64
}

// A dimension is the units for a kind of quantity, smallest first.
type dimension []unit

var (
	inBytes   = dimension{{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}}
	inBits    = dimension{{"bit/s", 1}, {"kbit/s", 1e3}, {"Mbit/s", 1e6}, {"Gbit/s", 1e9}, {"Tbit/s", 1e12}}
	inSeconds = dimension{{"ms", 1e-3}, {"s", 1}}
	inHours   = dimension{{"s", 1}, {"min", 60}, {"h", 3600}, {"days", 86400}}
	inPercent = dimension{{"%", 0.01}}
	plain     = dimension{{"", 1}}
	counts    = dimension{{countName, 1}}
)

const countName = "count"

// unitFor returns the unit in which values up to largest read well.
func (d dimension) unitFor(largest float64) unit {
	best := d[0]
	for _, u := range d {
		if largest >= 3*u.size {
			best = u
		}
	}
	return best
}

// after returns a label with the unit.
func (u unit) after(label string) string {
	if u.name == "" || u.name == countName {
		return label
	}
	return label + " (" + u.name + ")"
}

// decimalsFor gives values up to largest three digits, or four if it starts with a 1.
func decimalsFor(largest float64) int {
	if largest <= 0 {
		return 0
	}
	return min(6, max(0, 2-int(math.Floor(math.Log10(largest/2)))))
}

func fixed(value float64, decimals int) string { return strconv.FormatFloat(value, 'f', decimals, 64) }

// A quantity is how a metric is shown.
type quantity struct {
	heading, axis string
	dimension
}

func quantityOf(m experiment.Metric, baseline string) quantity {
	return map[experiment.Metric]quantity{
		experiment.Requests:       {"requests", "Requests", counts},
		experiment.Failed:         {"failed", "Failed requests", counts},
		experiment.OriginBytes:    {"origin", "Bytes from the origin", inBytes},
		experiment.OriginRelative: {"origin / " + baseline, "Origin bytes relative to " + baseline, plain},
		experiment.PeakBytes:      {"peak hour", "Bytes from the origin in the peak hour", inBytes},
		experiment.PeakRelative:   {"peak / " + baseline, "Peak-hour origin bytes relative to " + baseline, plain},
		experiment.FillBytes:      {"filled", "Bytes fetched for plans", inBytes},
		experiment.FillFromOrigin: {"filled from origin", "Origin bytes fetched for plans", inBytes},
		experiment.Hops:           {"hops", "Mean hops (links crossed)", plain},
		experiment.FromEdge:       {"own edge", "own edge", inPercent},
		experiment.FromOtherEdge:  {"other edge", "other edge", inPercent},
		experiment.FromCore:       {"core", "core", inPercent},
		experiment.FromPoP:        {"PoP", "PoP", inPercent},
		experiment.FromOtherNodes: {"other nodes", "other nodes", inPercent},
		experiment.FromOrigin:     {"origin", "origin", inPercent},
		experiment.LatencyMean:    {"latency", "Mean latency", inSeconds},
		experiment.LatencyP95:     {"p95", "Latency, 95th percentile", inSeconds},
		experiment.BusiestBytes:   {"busiest link", "Bytes on the busiest link", inBytes},
		experiment.BusiestLoad:    {"highest load", "Load of the fullest link", inPercent},
		experiment.WrittenBytes:   {"written", "Bytes written to stores", inBytes},
		experiment.ReleaseFetches: {"fetches per new object", "Origin fetches per new object", plain},
		experiment.DownloadRate:   {"download", "Download rate", inBits},
		experiment.Retried:        {"retried", "Retried requests", counts},
		experiment.Skipped:        {"skipped", "Skipped for lack of viewers", counts},
		experiment.Players:        {"players", "Players", counts},
		experiment.StartupMean:    {"start-up", "Mean start-up time", inSeconds},
		experiment.StartupP95:     {"p95", "Start-up time, 95th percentile", inSeconds},
		experiment.Stalls:         {"stalls", "Stalls, of all players", counts},
		experiment.StallSeconds:   {"stalled", "Time stalled, of all players", inSeconds},
		experiment.Bitrate:        {"bitrate", "Mean bitrate", inBits},
		experiment.Switches:       {"switches", "Switches of rendition", counts},
	}[m]
}

var tiers = []experiment.Metric{
	experiment.FromEdge, experiment.FromOtherEdge, experiment.FromCore, experiment.FromPoP, experiment.FromOtherNodes, experiment.FromOrigin,
}
