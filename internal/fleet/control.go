package fleet

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

const defaultHomeGrace = time.Minute

func (c *checker) checkControl() {
	if !c.given("home_grace") {
		c.HomeGrace = Duration(defaultHomeGrace)
	}
	for i, server := range c.Control {
		at := fmt.Sprintf("control[%d]", i)
		var address Address
		switch u, err := url.Parse(server); {
		case len(c.Control) == 1 && address.UnmarshalText([]byte(server)) == nil:
			c.Control[i] = string(address)
			c.checkEmbedded(at, address)
		case err == nil && u.User != nil:
			c.fault(at, "control: leave the user name out of %s; nodes prove who they are with the fleet's keys", u.Host)
		case err != nil || u.Scheme != "nats" && u.Scheme != "tls" || strings.Trim(u.Path, "/") != "" ||
			u.Hostname() == "" || address.UnmarshalText([]byte(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "4222")))) != nil:
			c.fault(at, "control: write one address, as in 127.0.0.1:4222, or the URLs of a cluster, as in nats://nats1.example.net:4222")
		default:
			c.Control[i] = "nats://" + string(address)
		}
	}
}

func (c *checker) checkEmbedded(at string, address Address) {
	planners := c.With(Planner)
	if len(planners) == 0 {
		c.fault(at, "the control plane runs in the planner's node, and there is none; give the role planner to the node at %s", address)
		return
	}
	if address.everywhere() {
		c.fault(at, "nodes cannot dial %s; write the host by which they reach %s", address, planners[0].Name)
	}
	for _, n := range c.Nodes {
		if here := planners[0].machine(); address.loopback() && n.machine() != "" && here != "" && n.machine() != here {
			c.fault(at, "node %s cannot reach %s from another machine; write the host of %s, as in %s", n.Name, address, planners[0].Name, net.JoinHostPort(here, "4222"))
			return
		}
	}
}

// ControlHost returns the node in which NATS is embedded, or nil.
func (f *Fleet) ControlHost() *Node {
	if planners := f.With(Planner); len(f.Control) == 1 && !strings.Contains(f.Control[0], "://") && len(planners) > 0 {
		return planners[0]
	}
	return nil
}

// ControlBind returns where the embedded NATS listens. Behind NAT, that is beside
// its node's peer address.
func (f *Fleet) ControlBind() Address {
	if n := f.ControlHost(); n.Advertise != "" {
		host, _ := n.Peer.split()
		_, port := Address(f.Control[0]).split()
		return Address(net.JoinHostPort(host, port))
	}
	return Address(f.Control[0])
}

// AdminAddress returns where to dial a node's admin listener, or "".
func (n *Node) AdminAddress() Address {
	if _, port := n.Admin.split(); n.Admin.everywhere() {
		return Address(net.JoinHostPort(cmp.Or(n.machine(), "127.0.0.1"), port))
	}
	return n.Admin
}
