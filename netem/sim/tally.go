package sim

import (
	"math"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A tier is where bytes were found.
type tier uint8

const (
	ownEdge tier = iota
	otherEdge
	core
	pop
	origin
	tiers
)

func tierOf(n *fleet.Node) tier {
	switch {
	case n.Is(fleet.PoP):
		return pop
	case n.Is(fleet.Core):
		return core
	}
	return otherEdge
}

// A tally is the counts of a run.
type tally struct {
	Result
	counting bool
	since    float64
	period   float64

	served        [tiers]int64
	hops, seconds float64
	latencies     histogram
	byHour        [24]int64 // Origin bytes.
	// Of new titles, over the whole trace: the pieces that came from the origin, and how often.
	released, releaseFetches int64
}

const mostPeriods = 200

func (t *tally) startTally(end float64) {
	t.period = 86400 * math.Ceil(end/86400/mostPeriods)
	for _, seconds := range []float64{21600, 3600, 1800, 600, 300, 60, 30, 10, 5, 1} {
		if end/seconds < mostPeriods {
			t.period = seconds
		}
	}
	t.Timeline = make([]Period, int(end/t.period)+1)
	for i := range t.Timeline {
		t.Timeline[i].Start = float64(i) * t.period
	}
}

func (n *network) thisPeriod() *Period {
	return &n.Timeline[min(int(n.now/n.period), len(n.Timeline)-1)]
}

func (n *network) endWarmup() {
	n.counting, n.since, n.Result = true, n.now, Result{Timeline: n.Timeline}
	for _, h := range n.hosts {
		h.result = NodeResult{}
		for _, p := range h.ports {
			p.bytes = 0
		}
	}
}

func (n *network) countRequest(bytes int64, failed bool) {
	n.thisPeriod().RequestedBytes += bytes
	if n.Requests, n.RequestedBytes = n.Requests+1, n.RequestedBytes+bytes; failed {
		n.Failed++
	}
}

func (n *network) countFetch(p *piece) {
	n.thisPeriod().OriginBytes += int64(p.size)
	if n.counting {
		n.byHour[int(n.now/3600)%24] += int64(p.size)
	}
	if n.OriginBytes += int64(p.size); n.firstPiece(p.object) == p.index {
		n.OriginRequests++
	}
	if p.release {
		if n.releaseFetches++; !p.fetched {
			n.released, p.fetched = n.released+1, true
		}
	}
}

// countPiece takes in the answer to a viewer.
func (n *network) countPiece(v *visit, answer *reply) {
	r, from := v.request, origin
	if answer.source == v.at {
		from = ownEdge
	} else if answer.source != nil {
		from = answer.source.tier
	}
	if answer.reason != ccn.NoReason {
		r.failed = true
	} else if r.whole, r.hops = max(r.whole, answer.whole), r.hops+answer.hops; r.counted {
		n.served[from] += int64(v.bytes)
	}
	if r.filled != nil && answer.reason == ccn.NoReason && from != ownEdge {
		if r.fetched, n.FillBytes = r.fetched+int64(v.bytes), n.FillBytes+int64(v.bytes); from == origin {
			n.FillOriginBytes += int64(v.bytes)
		}
	}
	if r.left--; r.left > 0 {
		return
	} else if r.filled != nil {
		r.filled(r)
	}
	if r.counted && r.failed {
		n.Failed++
	} else if r.counted {
		n.hops, n.seconds = n.hops+float64(r.hops)/float64(r.pieces), n.seconds+r.whole-r.began
		n.latencies.add(r.whole - r.began)
	}
	n.requests.give(r)
}

func (n *network) result(end float64) *Result {
	r := n.Result
	answered := float64(max(r.Requests-r.Failed, 1))
	share := func(t tier) float64 { return float64(n.served[t]) / float64(max(r.RequestedBytes, 1)) }
	r.Seconds, r.MeanHops, r.ReleaseFetches = end-n.since, n.hops/answered, float64(n.releaseFetches)/float64(max(n.released, 1))
	r.Served = Tiers{share(ownEdge), share(otherEdge), share(core), share(pop), share(origin)}
	r.Latency = Latency{n.seconds / answered, n.latencies.quantile(0.5), n.latencies.quantile(0.95), n.latencies.quantile(0.99)}
	for hour, bytes := range n.byHour {
		// Whole hours, so that one that the warm-up or the trace's end cuts short is no busier for that.
		times := (int(end/3600)+24-hour)/24 - (int(n.since/3600)+23-hour)/24
		r.ByHour[hour] = bytes / int64(max(times, 1))
		r.PeakOriginBytes = max(r.PeakOriginBytes, r.ByHour[hour])
	}
	r.Links = []LinkResult{}
	for _, h := range n.hosts {
		for _, p := range h.ports {
			if h.result.SentBytes += p.bytes; h.index > p.to.index {
				continue
			}
			l := LinkResult{Between: [2]string{h.Name, p.name}, Bytes: p.bytes + p.back.bytes}
			if r.Seconds > 0 {
				l.Load = float64(max(p.bytes, p.back.bytes)) * p.perByte / r.Seconds
			}
			r.Links = append(r.Links, l)
		}
		h.result.Name = h.Name
		r.Nodes, r.WrittenBytes = append(r.Nodes, h.result), r.WrittenBytes+h.result.WrittenBytes
	}
	return &r
}

// A histogram counts numbers from 0 on by their first bits, to within 0.4%.
type histogram struct {
	counts [1 << 15]int64
	total  int64
}

func (h *histogram) add(x float64) {
	h.counts[math.Float32bits(float32(max(x, 0)))>>16]++
	h.total++
}

func (h *histogram) quantile(share float64) float64 {
	left := int64(math.Ceil(share * float64(h.total)))
	for i, count := range h.counts {
		if left -= count; left <= 0 {
			return float64(math.Float32frombits(uint32(i<<16 | min(i, 1)<<15)))
		}
	}
	return 0
}
