package wire

import (
	"cmp"
	"fmt"

	"github.com/vishvananda/netlink"
)

// An End is a link's interface, and the way to its namespace.
type End struct {
	Handle *netlink.Handle
	Link   netlink.Link
}

// HasNetem reports whether the kernel has netem, by trying it on an interface.
func HasNetem(e End) bool {
	qdisc := netemFor(e, Shape{})
	return e.Handle.QdiscAdd(qdisc) == nil && e.Handle.QdiscDel(qdisc) == nil
}

type netem struct {
	Shape
	ends [2]End
}

// Netem has the kernel shape what leaves each end.
func Netem(ends [2]End, shape Shape) (Wire, error) {
	n := netem{shape, ends}
	return n, n.Cut(false)
}

func (n netem) Overruns() int64 { return 0 }

func (n netem) Cut(cut bool) error {
	shape := n.Shape
	if cut {
		shape.Loss = 1
	}
	for _, e := range n.ends {
		if err := e.Handle.QdiscReplace(netemFor(e, shape)); err != nil {
			return fmt.Errorf("setting netem on %s: %w", e.Link.Attrs().Name, err)
		}
	}
	return nil
}

func netemFor(e End, s Shape) *netlink.Netem {
	const fastest = 100e9
	s.Rate = cmp.Or(s.Rate, fastest) // With a rate, jitter keeps frames in order.
	held := s.Delay + s.Jitter + s.queue()
	return netlink.NewNetem(
		netlink.QdiscAttrs{LinkIndex: e.Link.Attrs().Index, Handle: netlink.MakeHandle(1, 0), Parent: netlink.HANDLE_ROOT},
		netlink.NetemQdiscAttrs{
			Latency: uint32(max(1, s.Delay.Microseconds())), Jitter: uint32(s.Jitter.Microseconds()),
			Loss: float32(100 * s.Loss), Rate64: uint64(s.Rate / 8),
			Limit: uint32(held.Seconds() * s.Rate / (8 * frameSize)), // It counts the frames under way too.
		})
}
