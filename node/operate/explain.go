package operate

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// An Explanation is what would become of a viewer's request for a URL.
type Explanation struct {
	Name    string `json:"name"`
	Service string `json:"service"`
	Origin  string `json:"origin"`
	// OldTier is the service's cutover, if this viewer stays there, or if no viewer is named.
	OldTier *fleet.Cutover `json:"old_tier,omitempty"`
	// Choice is by the node Tracker. There is none if no tracker answered.
	Tracker string               `json:"tracker,omitempty"`
	Choice  *tracker.Explanation `json:"choice,omitempty"`
	// Path is the way of a miss from the node Edge, if no node on it has the object.
	Edge    string   `json:"edge,omitempty"`
	Home    string   `json:"home,omitempty"`
	Path    []Leg    `json:"path"`
	Holders []Holder `json:"holders"`
	Silent  []string `json:"silent,omitempty"` // The nodes that did not answer.
}

// A Leg leads to a "holder", the "home" or a "pop".
type Leg struct {
	To   string   `json:"to"`
	Hops []string `json:"hops"` // With the node where it starts.
}

// A Holder is a node with some of one variant of an object.
type Holder struct {
	Node   string `json:"node"`
	Chunks int64  `json:"chunks"`
	Length int64  `json:"length"` // Of the whole body, or -1.
	Status int    `json:"status"`
	TTL    int64  `json:"ttl_seconds"` // Not above 0 if it is stale.
	Pinned bool   `json:"pinned,omitempty"`
	Varies string `json:"variant,omitempty"` // The names of the fields that select it.
}

type explainRequest struct {
	Name   []byte     `json:"name"`
	Viewer netip.Addr `json:"viewer"`
}

// knowledge is what one node can say of an object.
type knowledge struct {
	Choice  *tracker.Explanation `json:"choice,omitempty"`
	Home    string               `json:"home"`
	Holders []Holder             `json:"holders,omitempty"`
	Next    [ccn.LegPoP]*step    `json:"next"` // By the leg that has ended here.
}

type step struct {
	Leg  ccn.Leg  `json:"leg"`
	Hops []string `json:"hops"`
}

func (a *Agent) knowledge(request explainRequest) *knowledge {
	if a.Forwarder == nil {
		return nil
	}
	name, rules, k := ccn.Name(request.Name), a.Forwarder.Routes.Load(), &knowledge{}
	if t := a.Tracker(); t != nil {
		k.Choice = new(t.Explain(request.Viewer, name))
	}
	subject := rules.Subject(name)
	if rules.Strategy.Homes {
		k.Home, _ = rules.FIB.Home(subject.Target)
	}
	for after := range k.Next {
		if route, ok := rules.FIB.Next(subject.Target, ccn.Leg(after)); ok {
			k.Next[after] = &step{route.Leg, route.Hops}
		}
	}
	for _, o := range a.Forwarder.Store.Variants(name) {
		k.Holders = append(k.Holders, Holder{
			Node: a.Self, Chunks: o.Chunks(), Length: o.Head.Length, Status: o.Head.Status, Pinned: subject.Pinned,
			TTL: int64((o.Head.Lifetime - o.Head.Age(time.Now())).Round(time.Second).Seconds()), Varies: strings.Join(o.Head.Vary, ", "),
		})
	}
	return k
}

// Explain asks every node about a URL. The path starts at the edge from, or else at the
// edge that the viewer would get. The viewer may be the zero address.
func (a *Agent) Explain(ctx context.Context, url string, viewer netip.Addr, from string) (*Explanation, error) {
	f := a.Fleet()
	name, err := newNamer(f).one(url)
	if n := f.Node(from); err == nil && from != "" && (n == nil || !n.Is(fleet.Edge)) {
		err = BadRequestf("the fleet has no edge %.80q", from)
	}
	if err != nil {
		return nil, err
	}
	request := explainRequest{[]byte(name), viewer}
	answers, _ := a.askAll(ctx, question{Explain: &request}, 2*time.Second) // Those who do not answer are named.
	answers[a.Self] = answer{Knows: a.knowledge(request)}

	s, rest := serviceOf(f, name)
	e := &Explanation{Name: string(name), Service: s.Name, Origin: string(s.Origins[0]) + rest, Edge: from, Path: []Leg{}, Holders: []Holder{}}
	if s.Cutover.Share > 0 && (!viewer.IsValid() || edge.StaysOnOldTier(viewer, s.Cutover)) {
		e.OldTier = &s.Cutover
	}
	for _, node := range f.Names() {
		r, answered := answers[node]
		if !answered {
			e.Silent = append(e.Silent, node)
		} else if r.Knows != nil {
			if e.Holders = append(e.Holders, r.Knows.Holders...); r.Knows.Choice != nil && (e.Choice == nil || node == a.Self) {
				e.Tracker, e.Choice = node, r.Knows.Choice
			}
		}
	}
	if e.Choice != nil && len(e.Choice.Edges) > 0 {
		e.Edge = cmp.Or(e.Edge, e.Choice.Edges[0].Name)
	} else if edges := f.With(fleet.Edge); len(edges) > 0 {
		e.Edge = cmp.Or(e.Edge, edges[0].Name)
	}
	e.follow(answers)
	return e, nil
}

// follow has each node choose the leg that starts there, as it would for an Interest.
func (e *Explanation) follow(answers map[string]answer) {
	for at, ended := e.Edge, ccn.LegNone; ended < ccn.LegPoP && answers[at].Knows != nil; {
		k := answers[at].Knows
		next := k.Next[ended]
		if e.Home = cmp.Or(e.Home, k.Home); next == nil || next.Leg <= ended || next.Leg > ccn.LegPoP {
			return
		}
		hops := slices.Concat([]string{at}, next.Hops)
		e.Path, at, ended = append(e.Path, Leg{next.Leg.String(), hops}), hops[len(hops)-1], next.Leg
	}
}
