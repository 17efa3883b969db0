package table

// The columns that a TrafficLog has besides its Time.
const (
	Node = Time + 1 + iota
	CacheBytes
	PeerBytes
	OriginBytes
	Outcome
	trafficMessage
)

// TrafficLog returns the layout of ViPeeR's own access log, for counting its bytes.
func TrafficLog() *Layout {
	return &Layout{
		Columns: []Column{
			Time:           TimeColumn(),
			Node:           Named("node edge"),
			CacheBytes:     SizeColumn("bytescache"),
			PeerBytes:      SizeColumn("bytespeer"),
			OriginBytes:    SizeColumn("bytesorigin"),
			Outcome:        Optional("outcome"),
			trafficMessage: Optional("msg"),
		},
		Dated:   true,
		ignores: func(r *Reader) bool { return string(r.cell(trafficMessage)) == "interest" },
	}
}
