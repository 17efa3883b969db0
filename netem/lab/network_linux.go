package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/lab/wire"
)

// A host is a network namespace. It has no name, so it lasts only as long as the lab.
type host struct {
	*netlink.Handle
	namespace netns.NsHandle
}

// A network is a plan that is being carried out.
type network struct {
	*plan
	netem bool
	hosts map[string]host
	wires map[*cable]wire.Wire

	probeOverruns int64
}

// newNetwork has only the hub.
func newNetwork() (*network, error) {
	n := &network{hosts: map[string]host{}, wires: map[*cable]wire.Wire{}}
	if err := n.adopt(hub, netns.Get); err != nil {
		return nil, err
	}
	// Or the hub would say hello on every delay line. The kernel may have no IPv6.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
	loopback, err := n.find(end{Host: hub, Interface: "lo"})
	n.netem = err == nil && wire.HasNetem(loopback)
	return n, err
}

// adopt makes a host of a namespace that open returns, and may enter.
func (n *network) adopt(name string, open func() (netns.NsHandle, error)) error {
	var h host
	err := aside(func() (err error) {
		if h.namespace, err = open(); err != nil {
			return err
		} else if h.Handle, err = netlink.NewHandleAt(h.namespace, unix.NETLINK_ROUTE); err != nil {
			return err
		}
		return h.LinkSetUp(&netlink.Device{Name: "lo"})
	})
	if n.hosts[name] = h; err != nil {
		return fmt.Errorf("making the namespace of %s: %w", name, err)
	}
	return nil
}

// aside runs a function that may leave its thread in another namespace. The thread is
// not used again.
func aside(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- do()
	}()
	return <-done
}

// within runs a function in a host. Its sockets and processes stay there.
func (n *network) within(name string, do func() error) error {
	return aside(func() error {
		if err := netns.Set(n.hosts[name].namespace); err != nil {
			return err
		}
		return do()
	})
}

// makeHostsAndCables does what Mininet otherwise does.
func (n *network) makeHostsAndCables() error {
	for _, name := range n.Hosts {
		if err := n.adopt(name, netns.New); err != nil {
			return err
		}
	}
	for _, c := range slices.Concat(n.Links, n.Spokes) {
		pairs := [][2]end{c.Ends}
		if c.Taps != nil {
			pairs = [][2]end{{c.Ends[0], c.tap(0)}, {c.Ends[1], c.tap(1)}}
		}
		for _, pair := range pairs {
			veth := netlink.NewVeth(netlink.NewLinkAttrs())
			veth.Name, veth.PeerName, veth.PeerNamespace = pair[0].Interface, pair[1].Interface, netlink.NsFd(n.hosts[pair[1].Host].namespace)
			if err := n.hosts[pair[0].Host].LinkAdd(veth); err != nil {
				return fmt.Errorf("making the veth pair %s and %s: %w", veth.Name, veth.PeerName, err)
			}
		}
	}
	return nil
}

func (c *cable) tap(i int) end { return end{Host: hub, Interface: c.Taps[i]} }

func (n *network) find(e end) (wire.End, error) {
	link, err := n.hosts[e.Host].LinkByName(e.Interface)
	return wire.End{Handle: n.hosts[e.Host].Handle, Link: link}, err
}

// findUp returns two interfaces, which it has brought up.
func (n *network) findUp(a, b end) (ends [2]wire.End, err error) {
	for i, e := range []end{a, b} {
		if ends[i], err = n.find(e); err != nil {
			return ends, err
		} else if err = ends[i].Handle.LinkSetUp(ends[i].Link); err != nil {
			return ends, err
		}
	}
	return ends, nil
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
}

func alone(ip netip.Addr) *net.IPNet { return ipNet(netip.PrefixFrom(ip, 32)) }

// configure gives the cables their addresses and shapes. Only the hub forwards, and
// only between management addresses, so a link's traffic has no other way.
func (n *network) configure(f *fleet.Fleet, seed uint64) error {
	random := rand.New(rand.NewPCG(seed, 0x77697265))
	for _, c := range slices.Concat(n.Links, n.Spokes) {
		ends, err := n.address(c)
		if err == nil && c.shaped {
			n.wires[c], err = n.shape(c, ends, random)
		} else if err == nil && c.Ends[1].Host == hub {
			err = ends[0].Handle.RouteAdd(&netlink.Route{LinkIndex: ends[0].Link.Attrs().Index, Dst: ipNet(management), Gw: hubAddress.AsSlice()})
		}
		if err != nil {
			return fmt.Errorf("setting up the link between %s and %s: %w", c.Ends[0].Host, c.Ends[1].Host, err)
		}
	}
	loopback, err := n.find(end{Host: hub, Interface: "lo"})
	for i := 0; i < len(f.Nodes) && err == nil; i++ {
		err = loopback.Handle.AddrAdd(loopback.Link, &netlink.Addr{IPNet: alone(viewerAddress(i))})
	}
	return errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)) // Each namespace has its own.
}

// address gives each end a route to the other alone. It needs no ARP, whose failure
// would tell a node of a link that is meant to be silent.
func (n *network) address(c *cable) ([2]wire.End, error) {
	ends, err := n.findUp(c.Ends[0], c.Ends[1])
	for i := 0; i < len(ends) && err == nil; i++ {
		e, far := ends[i], c.Ends[1-i].address
		err = errors.Join(
			e.Handle.AddrAdd(e.Link, &netlink.Addr{IPNet: alone(c.Ends[i].address), Peer: alone(far)}),
			e.Handle.NeighAdd(&netlink.Neigh{
				LinkIndex: e.Link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: far.AsSlice(), HardwareAddr: ends[1-i].Link.Attrs().HardwareAddr,
			}))
	}
	return ends, err
}

func (n *network) shape(c *cable, ends [2]wire.End, random *rand.Rand) (wire.Wire, error) {
	for _, e := range ends { // Frames must be delayed and lost one by one.
		if err := e.Handle.LinkSetGSOMaxSegs(e.Link, 1); err != nil {
			return nil, err
		}
	}
	if n.netem {
		return wire.Netem(ends, c.shape)
	}
	taps, err := n.findUp(c.tap(0), c.tap(1))
	if err != nil {
		return nil, err
	}
	return wire.Line([2]int{taps[0].Link.Attrs().Index, taps[1].Link.Attrs().Index}, c.shape, random)
}

func (n *network) listenAsOrigin() (listener net.Listener, err error) {
	err = n.within(originHost, func() (err error) {
		listener, err = net.Listen("tcp4", string(withPort(originAddress, httpPort)))
		return err
	})
	return listener, err
}
