package lab

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vipeer-cdn/vipeer/netem/lab/wire"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

func qualityOf(s wire.Shape) Quality {
	return Quality{Rate: s.Rate, Delay: s.Delay.Seconds(), Jitter: s.Jitter.Seconds(), Loss: s.Loss}
}

// measure probes every link. One that carries nothing is an error.
func (n *network) measure() (results []LinkResult, _ error) {
	var probers []*wire.Prober
	for _, c := range n.Links {
		var sockets [2]*net.UDPConn
		for i, e := range c.Ends {
			if err := n.within(e.Host, func() (err error) {
				sockets[i], err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(e.address, 0)))
				return err
			}); err != nil {
				return nil, err
			}
			defer func() { _ = sockets[i].Close() }()
			_ = sockets[i].SetReadBuffer(8 << 20)
		}
		probers = append(probers, &wire.Prober{Want: c.shape, Near: sockets[0], Far: sockets[1]})
	}
	for i, found := range wire.Measure(probers) {
		c := n.Links[i]
		if found.Dead {
			return nil, fmt.Errorf("no probe came back over the link between %s and %s; if it is meant to drop everything, list it as a failure", c.Ends[0].Host, c.Ends[1].Host)
		}
		results = append(results, LinkResult{sim.LinkResult{Between: c.between()}, qualityOf(c.shape), qualityOf(found.Shape), found.Fault})
	}
	n.probeOverruns = n.overruns()
	return results, nil
}

// overruns returns the frames that delay lines have lost by falling behind, probes aside.
func (n *network) overruns() (frames int64) {
	for _, w := range n.wires {
		frames += w.Overruns()
	}
	return frames - n.probeOverruns
}

// carried returns the bytes that have reached each end of each link.
func (n *network) carried() ([][2]int64, error) {
	bytes := make([][2]int64, len(n.Links))
	for i, c := range n.Links {
		for j, e := range c.Ends {
			found, err := n.find(e)
			if err != nil {
				return nil, fmt.Errorf("reading the counters of %s: %w", e.Interface, err)
			}
			bytes[i][j] = int64(found.Link.Attrs().Statistics.RxBytes)
		}
	}
	return bytes, nil
}
