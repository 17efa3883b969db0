package lab

import "github.com/vipeer-cdn/vipeer/netem/sim"

// A Result is what happened after the warm-up. Failed requests and the players'
// figures are of the whole run.
type Result struct {
	Requests       int64       `json:"requests"`
	Failed         int64       `json:"failed_requests"`
	Seconds        float64     `json:"seconds"`
	RequestedBytes int64       `json:"requested_bytes"`
	OriginBytes    int64       `json:"origin_bytes"`
	OriginRequests int64       `json:"origin_requests"`
	Served         Tiers       `json:"served"`
	Latency        sim.Latency `json:"latency_seconds"`
	// DownloadRate is the bits of the whole responses over the time that they took.
	DownloadRate float64 `json:"download_bits_per_second"`
	WrittenBytes int64   `json:"written_bytes"` // To all stores.
	// Retried is the tries that failed, after which a player asked again.
	Retried int64 `json:"retried_requests"`
	// Skipped is the sessions and plain requests that Config.Viewers left no room for.
	Skipped int64 `json:"skipped"`

	Viewing Viewing        `json:"viewing"`
	Players []PlayerResult `json:"players"`
	Links   []LinkResult   `json:"links"`

	Network    string  `json:"network"`             // "namespaces" or "mininet".
	Impairment string  `json:"impairment"`          // "netem" or "delay line".
	Congestion string  `json:"tcp_congestion"`      // The kernel's, which tls links use.
	TraceStart float64 `json:"trace_start_seconds"` // Where in the trace the run began.
	// Notes are what a reader must know to trust the figures, such as a link that
	// is not as configured. Show them.
	Notes []string `json:"notes"`
}

// Tiers is the share of the bytes that edges sent, by where they were found.
type Tiers struct {
	Edge       float64 `json:"edge"`
	OtherNodes float64 `json:"other_nodes"`
	Origin     float64 `json:"origin"`
}

// Viewing sums up the players.
type Viewing struct {
	Players      int         `json:"players"`
	Startup      sim.Latency `json:"startup_seconds"` // Of those that started.
	Stalls       int         `json:"stalls"`
	StallSeconds float64     `json:"stall_seconds"`
	Bitrate      float64     `json:"bitrate"` // The mean over all segments, in bits a second.
	Switches     int         `json:"switches"`
}

// A PlayerResult is one session.
type PlayerResult struct {
	Edge         string  `json:"edge"` // The one that it is behind.
	Title        string  `json:"title"`
	Segments     int     `json:"segments"`
	Startup      float64 `json:"startup_seconds"` // If it has any segment.
	Stalls       int     `json:"stalls"`
	StallSeconds float64 `json:"stall_seconds"`
	Bitrate      float64 `json:"bitrate"`
	Switches     int     `json:"switches"`
	EdgeChanges  int     `json:"edge_changes"`
	Error        string  `json:"error,omitempty"` // Why it gave up.
}

// A LinkResult is one link, or one PoP's transit link. Its bytes include headers.
type LinkResult struct {
	sim.LinkResult
	Configured Quality `json:"configured"`
	Measured   Quality `json:"measured"` // Before the nodes start.
	// Fault says how the link is not as configured, if so.
	Fault string `json:"fault,omitempty"`
}

// Quality is what a link does in each direction.
type Quality struct {
	Rate   float64 `json:"rate"` // In bits a second. Configured as 0, it has no limit.
	Delay  float64 `json:"delay_seconds"`
	Jitter float64 `json:"jitter_seconds"`
	Loss   float64 `json:"loss"`
}
