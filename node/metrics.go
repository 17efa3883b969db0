package node

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func (n *Node) registerMetrics() {
	n.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own := operate.OwnVersions()
	promauto.With(n.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "vipeer_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": own.Program, "protocol": own.Protocol},
	}).Set(1)
	n.registerKeyMetrics()
	if n.registerControlMetrics(); n.store == nil {
		return
	}
	promauto.With(n.Metrics).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "vipeer_buffer_bytes", Help: "Memory that holds chunks in transit."},
		func() float64 { return float64(n.pool.Used()) })
	n.Metrics.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, s := range n.store.Stats() {
			collectVolume(out, s)
		}
	}))
}

func collectVolume(out chan<- prometheus.Metric, s contentstore.Stats) {
	emit := func(kind prometheus.ValueType, name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("vipeer_store_"+name, help, []string{"volume"}, nil), kind, value, strings.ToValidUTF8(s.Volume, "?"))
	}
	gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value) }
	counter := func(name, help string, value int64) { emit(prometheus.CounterValue, name, help, float64(value)) }
	gauge("writable", "Whether the volume has loaded and is not failing.", map[bool]float64{true: 1}[s.Writable])
	gauge("capacity_bytes", "What the store may take.", float64(s.Capacity))
	gauge("used_bytes", "What the store takes.", float64(s.Used))
	gauge("pinned_bytes", "What pinned chunks take.", float64(s.Pinned))
	gauge("objects", "Versions of objects of which any chunk is stored.", float64(s.Objects))
	gauge("chunks", "Stored chunks.", float64(s.Chunks))
	gauge("half_life_turnovers", "The half-life that the store has chosen for values.", s.HalfLife)
	counter("admitted_total", "Chunks admitted.", s.Admitted)
	counter("refused_total", "Chunks worth less than what they would have evicted.", s.Refused)
	counter("evicted_total", "Chunks evicted for better ones.", s.Evicted)
	counter("skipped_total", "Chunks that the device was too slow or too full to take.", s.Skipped)
	counter("damaged_total", "Records dropped for a wrong checksum.", s.Damaged)
	counter("purged_total", "Objects that a purge has dropped or marked stale.", s.Purged)
	counter("errors_total", "Errors of the device.", s.Failures)
	counter("slow_reads_total", "Reads that were given up on.", s.SlowReads)
	counter("written_bytes_total", "Payload bytes written.", s.WrittenBytes)
	counter("scrubbed_bytes_total", "Payload bytes that the scrub has checked.", s.ScrubbedBytes)
}
