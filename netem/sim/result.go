package sim

// A Result is what happened after the warm-up.
type Result struct {
	Requests       int64   `json:"requests"`
	Failed         int64   `json:"failed_requests"`
	Seconds        float64 `json:"seconds"`
	RequestedBytes int64   `json:"requested_bytes"`
	OriginBytes    int64   `json:"origin_bytes"`
	OriginRequests int64   `json:"origin_requests"`
	// ByHour is their mean in each hour of the day, and PeakOriginBytes the most of that.
	ByHour          [24]int64 `json:"origin_bytes_by_hour"`
	PeakOriginBytes int64     `json:"peak_hour_origin_bytes"`
	// FillBytes are those fetched for plans. FillOriginBytes are part of them, and of OriginBytes.
	FillBytes       int64 `json:"fill_bytes"`
	FillOriginBytes int64 `json:"fill_origin_bytes"`
	// MeanHops is the links that a request's data crosses, the origin's included.
	MeanHops float64 `json:"mean_hops"`
	// Served is the share of the requested bytes by where they were found.
	Served       Tiers   `json:"served"`
	Latency      Latency `json:"latency_seconds"`
	WrittenBytes int64   `json:"written_bytes"` // To all stores.
	// ReleaseFetches is how often each object of a new title came from the origin, if there is one.
	ReleaseFetches float64 `json:"release_fetches_per_object,omitempty"`

	Nodes    []NodeResult `json:"nodes"`
	Links    []LinkResult `json:"links"`
	Timeline []Period     `json:"timeline"`
}

// Tiers adds up to 1, but for failed requests. A request that joins a pending one
// is served by the node where it does so.
type Tiers struct {
	Edge      float64 `json:"edge"` // The viewer's own.
	OtherEdge float64 `json:"other_edge"`
	Core      float64 `json:"core"`
	PoP       float64 `json:"pop"`
	Origin    float64 `json:"origin"`
}

// Latency is the time from a request to its last byte, at the edge.
type Latency struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
}

// A NodeResult is one node's work.
type NodeResult struct {
	Name         string `json:"name"`
	HitBytes     int64  `json:"hit_bytes"`  // From its store, for anybody.
	SentBytes    int64  `json:"sent_bytes"` // To other nodes.
	WrittenBytes int64  `json:"written_bytes"`
}

// A LinkResult is one link's load, both ways together.
type LinkResult struct {
	Between [2]string `json:"between"`
	Bytes   int64     `json:"bytes"`
	// Load is the busier way's mean share of the link's rate, if it has one.
	Load float64 `json:"load,omitempty"`
}

// A Period is a part of the whole trace, the warm-up included.
type Period struct {
	Start          float64 `json:"start"`
	RequestedBytes int64   `json:"requested_bytes"`
	OriginBytes    int64   `json:"origin_bytes"`
}
