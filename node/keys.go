package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

// loadKeys returns the keys that a node starts with.
func loadKeys(l *Layout, name string) (*identity.Credentials, error) {
	keys, err := readKeys(l, name)
	if err != nil || !keys.Present() {
		return keys, err
	} else if err := keys.Resume(); err != nil {
		return nil, fmt.Errorf("node %s: %w", name, err)
	}
	return keys, nil
}

// readKeys returns a node's keys, which it can do without if it talks to no other.
func readKeys(l *Layout, name string) (*identity.Credentials, error) {
	keys, err := identity.Load(l.StateDir(), name)
	if errors.Is(err, identity.ErrNoKeys) && len(l.neighbours(name))+len(l.Control) == 0 {
		return &identity.Credentials{}, nil
	}
	return keys, err
}

func (n *Node) expiries() []identity.Expiry {
	all := n.keys.Expiries()
	if players := n.players.Load(); players != nil {
		all = append(all, players.Expiries()...)
	}
	return all
}

func (n *Node) expiryRemarks() (remarks []string) {
	for _, e := range n.expiries() {
		if remark := e.Remark(time.Now()); remark != "" {
			remarks = append(remarks, remark)
		}
	}
	return remarks
}

func (n *Node) registerKeyMetrics() {
	expiry := prometheus.NewDesc("vipeer_certificate_expiry_timestamp_seconds", "When a certificate that is in use ends.", []string{"kind", "name"}, nil)
	n.Metrics.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		all := n.expiries()
		for i, e := range all {
			// A file may be listed twice, and a series may not.
			if !slices.ContainsFunc(all[:i], func(earlier identity.Expiry) bool { return earlier.Kind == e.Kind && earlier.Name == e.Name }) {
				out <- prometheus.MustNewConstMetric(expiry, prometheus.GaugeValue, float64(e.At.Unix()), string(e.Kind), strings.ToValidUTF8(e.Name, "?"))
			}
		}
	}))
}
