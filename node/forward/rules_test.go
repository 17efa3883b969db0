package forward

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/replication"
)

// A model is a network that runs the rules, the FIB and the store's policy with
// no I/O, on objects of size 1 that arrive at once.
type model struct {
	nodes         map[string]*modelNode
	random        *rand.Rand
	origin, links int
}

type modelNode struct {
	Rules
	policy *policy.Policy
	stored map[policy.ID]bool
}

// newModel returns 8 edges under 2 cores under a PoP.
func newModel(room int64) *model {
	t := fib.Topology{Nodes: []fib.Node{{Name: "pop", Capacity: room, PoP: true}}}
	add := func(name, parent string) {
		t.Nodes, t.Links = append(t.Nodes, fib.Node{Name: name, Capacity: room}), append(t.Links, fib.Link{A: name, B: parent, Cost: 1})
	}
	add("core0", "pop")
	add("core1", "pop")
	for i := range 8 {
		add(fmt.Sprint("edge", i), fmt.Sprint("core", i/4))
	}
	m := &model{nodes: map[string]*modelNode{}, random: rand.New(rand.NewPCG(1, 1))}
	for _, n := range t.Nodes {
		rules := Rules{fib.New(n.Name, t, []fib.Entry{{Prefix: "/v/"}}, fib.View{}), replication.RepProb{Transit: replication.DefaultTransitCost}}
		m.nodes[n.Name] = &modelNode{rules, policy.New(policy.Config{Capacity: room, Typical: 1}), map[policy.ID]bool{}}
	}
	return m
}

type modelChunk struct {
	*modelNode
	id     policy.ID
	demand policy.Demand
}

func (c modelChunk) Hit() (value, lowest float32, ok bool) {
	if !c.stored[c.id] {
		return 0, 0, false
	}
	c.policy.Hit(c.id, c.demand, 1)
	return c.policy.Value(c.id), c.policy.Lowest(), true
}

func (c modelChunk) CountMiss()             { c.policy.Miss(c.demand) }
func (c modelChunk) Pending(fib.Route) bool { return false }
func (c modelChunk) Stored() bool           { return c.stored[c.id] }
func (c modelChunk) HasRoom() bool          { return c.policy.HasRoom(1) }

func (c modelChunk) WouldKeep() bool {
	_, admitted := c.policy.Offer(c.demand, 1)
	return admitted
}

func (c modelChunk) Cache() bool {
	losers, admitted := c.policy.Offer(c.demand, 1)
	for _, id := range losers {
		c.policy.Remove(id, uint64(id))
		delete(c.stored, id)
	}
	if admitted {
		c.policy.Add(c.id, c.demand, 1)
		c.stored[c.id] = true
	}
	return admitted
}

func (m *model) express(at string, id policy.ID, in ccn.Interest) (repProb float32, _ ccn.Reason) {
	c := modelChunk{m.nodes[at], id, policy.Demand{Key: uint64(id)}}
	c.demand.Gain, c.demand.Home = c.Gain(in.Name)
	d := c.OnInterest(&in, c)
	for d.Action == Forward {
		repProb, reason := float32(0), ccn.NoReason
		if len(d.Route.Hops) == 0 {
			m.origin++
		} else {
			out := ccn.Interest{Name: in.Name, Leg: d.Route.Leg, Route: d.Route.Hops[1:], Detour: d.Route.Detour, HopLimit: in.HopLimit - 1}
			repProb, reason = m.express(d.Route.Hops[0], id, out)
		}
		if reason == ccn.NoReason {
			m.links++
			_, onward := c.OnData(in.Name, repProb, c, m.random.Float32)
			return onward, reason
		}
		d = c.OnReturn(&in, d.Route, reason)
	}
	return d.RepProb, d.Reason
}

func (m *model) request(edge, object, hopLimit int) ccn.Reason {
	_, reason := m.express(fmt.Sprint("edge", edge), policy.ID(object), ccn.Interest{Name: ccn.Name(fmt.Sprint("/v/", object)), HopLimit: hopLimit})
	return reason
}

func TestTheRulesMakeOneCacheOfAFleet(t *testing.T) {
	const room, objects, requests = 200, 20_000, 400_000
	cumulative := make([]float64, objects+1)
	for i := range objects {
		cumulative[i+1] = cumulative[i] + math.Pow(float64(i+1), -0.8)
	}
	m := newModel(room)
	for i := range requests {
		if i == requests/2 {
			m.origin, m.links = 0, 0
		}
		object, _ := slices.BinarySearch(cumulative, m.random.Float64()*cumulative[objects])
		if reason := m.request(m.random.IntN(8), object, ccn.DefaultHopLimit); reason != ccn.NoReason {
			t.Fatal(reason)
		}
	}
	// No cache does better than one copy each of the most popular objects.
	limit := 1 - cumulative[11*room]/cumulative[objects]
	missed, hops := float64(m.origin)/(requests/2), float64(m.links)/(requests/2)
	if t.Logf("%.3f of requests reach the origin (limit %.3f), over %.2f links", missed, limit, hops); missed > 1.12*limit || hops > 2.6 {
		t.Error("that is too many")
	}
}

func TestAnInterestDiesAtItsHopLimit(t *testing.T) {
	m := newModel(10)
	for object := range 50 {
		if reason := m.request(0, object, 1); reason != ccn.HopLimit {
			t.Fatalf("two links from the PoP, a limit of one gives %v", reason)
		}
	}
}
