package node

import (
	"cmp"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// openAccessLog returns nil if the node keeps none.
func (n *Node) openAccessLog() (_ *slog.Logger, err error) {
	path := n.AccessLog
	if path == "" {
		return nil, nil
	} else if path != accesslog.Stdout {
		path = n.Fleet().Resolve(path)
	}
	if n.access, err = n.process.accessLogs.Open(path, int64(cmp.Or(n.AccessLogSize, fleet.DefaultAccessLogSize)), n.log); err != nil {
		return nil, err
	}
	n.agent.Access = n.access
	counter := func(name, help string, value func() int64) {
		promauto.With(n.Metrics).NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	counter("vipeer_access_log_dropped_total", "Lines that the access log's file did not take, or not in time.", n.access.Dropped)
	counter("vipeer_access_log_rotations_total", "Times that the access log began a new part because of its size.", n.access.Rotations)
	return n.access.With("node", n.Name), nil
}
