package node

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/contentstore"
)

func (n *Node) registerMetrics() {
	n.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if n.store == nil {
		return
	}
	metrics := promauto.With(n.Metrics)
	gauge := func(name, help string, value func(contentstore.Stats) float64) {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "vipeer_" + name, Help: help}, func() float64 { return value(n.store.Stats()) })
	}
	counter := func(name, help string, value func(contentstore.Stats) int64) {
		metrics.NewCounterFunc(prometheus.CounterOpts{Name: "vipeer_" + name, Help: help}, func() float64 { return float64(value(n.store.Stats())) })
	}
	type stats = contentstore.Stats
	gauge("buffer_bytes", "Memory that holds chunks in transit.", func(stats) float64 { return float64(n.pool.Used()) })
	gauge("store_capacity_bytes", "What the store may take.", func(s stats) float64 { return float64(s.Capacity) })
	gauge("store_used_bytes", "What the store's records take.", func(s stats) float64 { return float64(s.Used) })
	gauge("store_objects", "Versions of objects of which any chunk is stored.", func(s stats) float64 { return float64(s.Objects) })
	gauge("store_chunks", "Stored chunks.", func(s stats) float64 { return float64(s.Chunks) })
	gauge("store_half_life_turnovers", "The half-life that the store has chosen for values.", func(s stats) float64 { return s.HalfLife })
	counter("store_admitted_total", "Chunks admitted.", func(s stats) int64 { return s.Admitted })
	counter("store_refused_total", "Chunks worth less than what they would have evicted.", func(s stats) int64 { return s.Refused })
	counter("store_evicted_total", "Chunks evicted for better ones.", func(s stats) int64 { return s.Evicted })
	counter("store_skipped_total", "Admitted records that the device was too slow or too full to take.", func(s stats) int64 { return s.Skipped })
	counter("store_damaged_total", "Records dropped for a wrong checksum.", func(s stats) int64 { return s.Damaged })
	counter("store_errors_total", "Errors of the device.", func(s stats) int64 { return s.Failures })
	counter("store_written_bytes_total", "Payload bytes written.", func(s stats) int64 { return s.WrittenBytes })
}
