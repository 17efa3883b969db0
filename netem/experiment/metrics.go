package experiment

import (
	"maps"
	"strings"

	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// A Metric is one number about a run, by its name in JSON and CSV.
type Metric string

// The metrics. A run has those that its kind of result gives.
const (
	Requests       Metric = "requests"
	Failed         Metric = "failed_requests"
	Seconds        Metric = "seconds"
	RequestedBytes Metric = "requested_bytes"
	OriginBytes    Metric = "origin_bytes"
	OriginRequests Metric = "origin_requests"
	OriginRelative Metric = "origin_bytes_relative" // To the baseline's, with the same seed.
	PeakBytes      Metric = "peak_hour_origin_bytes"
	PeakRelative   Metric = "peak_hour_origin_bytes_relative"
	FillBytes      Metric = "fill_bytes"
	FillFromOrigin Metric = "fill_origin_bytes"
	Hops           Metric = "mean_hops"
	FromEdge       Metric = "served_edge"
	FromOtherEdge  Metric = "served_other_edge"
	FromCore       Metric = "served_core"
	FromPoP        Metric = "served_pop"
	FromOtherNodes Metric = "served_other_nodes"
	FromOrigin     Metric = "served_origin"
	LatencyMean    Metric = "latency_mean_seconds"
	LatencyP50     Metric = "latency_p50_seconds"
	LatencyP95     Metric = "latency_p95_seconds"
	LatencyP99     Metric = "latency_p99_seconds"
	LinkBytes      Metric = "link_bytes" // Over all links.
	BusiestBytes   Metric = "busiest_link_bytes"
	BusiestLoad    Metric = "busiest_link_load"
	WrittenBytes   Metric = "written_bytes"
	ReleaseFetches Metric = "release_fetches_per_object"
	DownloadRate   Metric = "download_bits_per_second"
	Retried        Metric = "retried_requests"
	Skipped        Metric = "skipped"
	Players        Metric = "players"
	StartupMean    Metric = "startup_mean_seconds"
	StartupP95     Metric = "startup_p95_seconds"
	Stalls         Metric = "stalls"
	StallSeconds   Metric = "stall_seconds"
	Bitrate        Metric = "bitrate"
	Switches       Metric = "switches"
)

// Values returns a run's metrics.
func (r *Run) Values() map[Metric]float64 {
	values := r.own()
	if r.baseline != nil {
		baseline := r.baseline.own()
		for own, relative := range map[Metric]Metric{OriginBytes: OriginRelative, PeakBytes: PeakRelative} {
			if baseline[own] > 0 {
				values[relative] = values[own] / baseline[own]
			}
		}
	}
	return values
}

// Links returns the load of each link between nodes, without the transit links that the lab lists.
func (r *Run) Links() (links []sim.LinkResult) {
	if r.Sim != nil {
		return r.Sim.Links
	}
	for _, l := range r.Lab.Links {
		if !strings.HasPrefix(l.Between[1], "_") { // No node can have such a name.
			links = append(links, l.LinkResult)
		}
	}
	return links
}

func (r *Run) own() map[Metric]float64 {
	values, s := map[Metric]float64{}, r.Sim
	if l := r.Lab; l != nil {
		s = &sim.Result{
			Requests: l.Requests, Failed: l.Failed, Seconds: l.Seconds, RequestedBytes: l.RequestedBytes, OriginBytes: l.OriginBytes,
			OriginRequests: l.OriginRequests, Served: sim.Tiers{Edge: l.Served.Edge, Origin: l.Served.Origin}, Latency: l.Latency, WrittenBytes: l.WrittenBytes,
		}
		values[FromOtherNodes], values[DownloadRate], values[Retried], values[Skipped] = l.Served.OtherNodes, l.DownloadRate, float64(l.Retried), float64(l.Skipped)
		if v := l.Viewing; v.Players > 0 {
			maps.Copy(values, map[Metric]float64{
				Players: float64(v.Players), StartupMean: v.Startup.Mean, StartupP95: v.Startup.P95,
				Stalls: float64(v.Stalls), StallSeconds: v.StallSeconds, Bitrate: v.Bitrate, Switches: float64(v.Switches),
			})
		}
	} else {
		values[Hops], values[FromOtherEdge], values[FromCore], values[FromPoP] = s.MeanHops, s.Served.OtherEdge, s.Served.Core, s.Served.PoP
		if values[FillBytes], values[FillFromOrigin] = float64(s.FillBytes), float64(s.FillOriginBytes); s.Seconds >= 24*3600 {
			values[PeakBytes] = float64(s.PeakOriginBytes)
		}
	}
	maps.Copy(values, map[Metric]float64{
		Requests: float64(s.Requests), Failed: float64(s.Failed), Seconds: s.Seconds, RequestedBytes: float64(s.RequestedBytes),
		OriginBytes: float64(s.OriginBytes), OriginRequests: float64(s.OriginRequests), FromEdge: s.Served.Edge, FromOrigin: s.Served.Origin,
		LatencyMean: s.Latency.Mean, LatencyP50: s.Latency.P50, LatencyP95: s.Latency.P95, LatencyP99: s.Latency.P99, WrittenBytes: float64(s.WrittenBytes),
	})
	if s.ReleaseFetches > 0 {
		values[ReleaseFetches] = s.ReleaseFetches
	}
	for _, l := range r.Links() {
		values[LinkBytes] += float64(l.Bytes)
		if values[BusiestBytes] = max(values[BusiestBytes], float64(l.Bytes)); l.Load > 0 {
			values[BusiestLoad] = max(values[BusiestLoad], l.Load)
		}
	}
	return values
}
