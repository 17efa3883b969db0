package face

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	up                        *prometheus.GaugeVec
	sent, received, malformed *prometheus.CounterVec
}

type faceMetrics struct {
	up                        prometheus.Gauge
	sent, received, malformed prometheus.Counter
}

func newMetrics(r prometheus.Registerer) metrics {
	labels := []string{"neighbour"}
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return metrics{
		up:        promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{Name: "vipeer_face_up", Help: "Whether the link works."}, labels),
		sent:      counter("vipeer_face_sent_bytes_total", "Body bytes sent to a neighbour."),
		received:  counter("vipeer_face_received_bytes_total", "Body bytes received from a neighbour."),
		malformed: counter("vipeer_face_malformed_total", "Streams from a neighbour that broke the protocol."),
	}
}

func (m metrics) of(neighbour string) faceMetrics {
	return faceMetrics{
		m.up.WithLabelValues(neighbour), m.sent.WithLabelValues(neighbour),
		m.received.WithLabelValues(neighbour), m.malformed.WithLabelValues(neighbour),
	}
}
