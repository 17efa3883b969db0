// Package history remembers a node's traffic for a day, so that the console needs no
// other database. It does no I/O.
package history

import (
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
)

// A Figure is something that is counted.
type Figure int

// The figures. Those from Latency on count responses by the buckets of their histogram.
const (
	FromCache Figure = iota // Bytes for players.
	FromPeers
	FromOrigin
	Transit
	Requests
	Failed
	InterestHits
	Interests
	Latency
	figures = Latency + latencyBuckets
)

const latencyBuckets = 16

// Counts has every figure.
type Counts [figures]float64

// Add adds others, times a factor.
func (c *Counts) Add(others *Counts, factor float64) {
	for i, count := range others {
		c[i] += factor * count
	}
}

// Totals is what a node has counted since it started.
type Totals struct {
	Counts
	Sent map[string]float64 // Bytes, by neighbour.
}

// TotalsOf reads a node's metrics.
func TotalsOf(families []*dto.MetricFamily) Totals {
	t := Totals{Sent: map[string]float64{}}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			value, label := m.GetCounter().GetValue(), ""
			if len(m.GetLabel()) > 0 {
				label = m.GetLabel()[0].GetValue()
			}
			count := func(f Figure, counts bool) {
				if counts {
					t.Counts[f] += value
				}
			}
			switch family.GetName() {
			case "vipeer_response_bytes_total":
				count(map[string]Figure{"cache": FromCache, "peer": FromPeers, "origin": FromOrigin}[label], true)
			case "vipeer_origin_bytes_total":
				count(Transit, true)
			case "vipeer_requests_total":
				count(Requests, true)
				count(Failed, label == "failed")
			case "vipeer_interests_total":
				count(InterestHits, label == "hit" || label == "collapsed")
				count(Interests, label != "passed")
			case "vipeer_face_sent_bytes_total":
				t.Sent[label] = value
			case "vipeer_response_header_seconds":
				t.readLatency(m.GetHistogram())
			}
		}
	}
	return t
}

func (t *Totals) readLatency(h *dto.Histogram) {
	below := 0.0
	for i := range latencyBuckets {
		upTo := float64(h.GetSampleCount())
		if i < len(h.GetBucket()) {
			upTo = float64(h.GetBucket()[i].GetCumulativeCount())
		}
		t.Counts[Latency+Figure(i)], below = upTo-below, upTo
	}
}

// Quantile returns the time within which a share of the responses began, or 0 if there were none.
func (c *Counts) Quantile(share float64, bounds []float64) float64 {
	var left float64
	for _, count := range c[Latency:] {
		left += share * count
	}
	low := 0.0
	for i, high := range bounds {
		if count := c[Latency+Figure(i)]; count > 0 && left <= count {
			return low + (high-low)*left/count
		} else if left -= count; left <= 0 {
			return 0
		}
		low = high
	}
	return low
}

// Step is the time between samples.
const Step = 2 * time.Second

// A Span is how far a node remembers, and how finely, in seconds.
type Span struct{ Length, Period int64 }

// Spans are all that it has.
var Spans = [...]Span{{300, 2}, {3600, 30}, {86400, 600}}

// A Period is the counts from a Unix time on.
type Period struct {
	Start  int64  `json:"t"`
	Counts Counts `json:"c"`
}

// A History is ready as it is.
type History struct {
	mu      sync.Mutex
	last    Totals
	sampled time.Time
	rates   map[string]float64
	periods [len(Spans)][]Period
}

// Sample counts what has happened since the last one for the moment before now.
func (h *History) Sample(now time.Time, totals Totals) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change, at := totals.Counts, now.Add(-Step/2).Unix()
	change.Add(&h.last.Counts, -1)
	for i, span := range Spans {
		periods := h.periods[i]
		if start := at - at%span.Period; len(periods) == 0 || periods[len(periods)-1].Start < start {
			periods = append(periods[max(0, len(periods)-int(span.Length/span.Period)):], Period{Start: start})
		}
		periods[len(periods)-1].Counts.Add(&change, 1)
		h.periods[i] = periods
	}
	rates := map[string]float64{}
	for neighbour, sent := range totals.Sent { // Players fetch in bursts, which a map should not flicker with.
		rates[neighbour] = (h.rates[neighbour] + 8*(sent-h.last.Sent[neighbour])/max(now.Sub(h.sampled), Step/2).Seconds()) / 2
	}
	h.last, h.sampled, h.rates = totals, now, rates
}

// Since returns a span's periods in which anything happened, from a Unix time on, and
// the bits a second that go to each neighbour now.
func (h *History) Since(span int, from int64) (periods []Period, rates map[string]float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.periods[span] {
		if p.Start >= from && p.Counts != (Counts{}) {
			periods = append(periods, p)
		}
	}
	return periods, h.rates
}
