package sim

import (
	"slices"

	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/replication"
)

// This file does for the rules what forward.Forwarder does in the daemon.

type scratch struct {
	interest ccn.Interest
	visits   spares[visit]
	fills    spares[fill]
	requests spares[request]
}

// A visit is an Interest at a host. It implements forward.Asked and forward.Offered.
type visit struct {
	network *network
	at      *host
	piece   *piece
	// It comes from a neighbour's fill, or else from a viewer's request for some bytes.
	asker   *fill
	request *request
	bytes   int32

	hopLimit, repairs int32
	route             fib.Route // What is left of its leg.
	field             ccn.Field

	rules   *forward.Rules
	subject forward.Subject
	whole   float64 // When the copy that it has found, or brings, has arrived.
	next    *visit  // That waits for the same fill.
}

// A fill is an entry of a pending-Interest table.
type fill struct {
	at          *host
	piece       *piece
	route       fib.Route
	field       ccn.Field
	port        *port // By which the reply comes.
	first, last *visit
	next        *fill // Of the same piece.
	reply
	lingers bool // It has its Data, and holds it for those a moment behind.
}

// A reply is Data, or with a reason an Interest Return.
type reply struct {
	whole  float64 // When its last byte arrives.
	source *host   // Nil for the origin.
	mark   replication.Mark
	hops   int32
	reason ccn.Reason
}

// interest returns the packet, which is good until the next call.
func (v *visit) interest() *ccn.Interest {
	in := &v.network.interest
	in.Leg, in.Route, in.Detour, in.HopLimit, in.Field, in.Brief = v.route.Leg, v.route.Hops, v.route.Detour, int(v.hopLimit), v.field, v.piece.live
	return in
}

// follow puts the visit under its host's current rules, and reports whether they are new to it.
func (v *visit) follow() bool {
	if v.rules == v.at.rules {
		return false
	}
	v.network.locate(v.at, v.piece)
	v.rules, v.subject = v.at.rules, v.at.rules.SubjectOf(v.piece.target)
	return true
}

func (v *visit) demand() policy.Demand {
	return policy.Demand{Key: v.network.key(v.piece.index), Rendition: v.piece.rendition, Gain: v.subject.Saving, Home: v.subject.Paces, Pinned: v.subject.Pinned}
}

func (v *visit) Hit() (replication.Source, bool) {
	id, stored := v.at.find(v.piece)
	if !stored {
		return replication.Source{}, false
	}
	p := v.at.policy
	p.Hit(id, v.demand(), 1)
	v.whole = v.at.copies[id].whole
	return replication.Source{Value: p.Value(id), Lowest: p.Lowest(), Highest: p.Highest()}, true
}

func (v *visit) CountMiss()                   { v.at.policy.Miss(v.demand()) }
func (v *visit) Pending(route fib.Route) bool { return v.pending(route) != nil }
func (v *visit) HasRoom() bool                { return v.at.policy.HasRoom(int64(v.piece.size)) }
func (v *visit) Cache() bool                  { return v.network.admit(v.at, v.piece, v.demand(), v.whole) }

func (v *visit) WouldKeep() bool {
	_, admitted := v.at.policy.Offer(v.demand(), v.at.policy.TypicalSize()) // A daemon does not know the size yet.
	return admitted
}

func (v *visit) Stored() bool {
	_, stored := v.at.find(v.piece)
	return stored
}

func (v *visit) pending(route fib.Route) *fill {
	f := v.piece.pending
	for f != nil && (f.at != v.at || f.route.Leg != route.Leg || !slices.Equal(f.route.Hops, route.Hops)) {
		f = f.next
	}
	return f
}

func (n *network) onInterest(v *visit) {
	if v.asker != nil && v.asker.port.cut > 0 {
		n.answer(v, &reply{reason: ccn.Broken})
		return
	}
	v.follow()
	d := v.rules.OnInterest(v.interest(), &v.subject, v)
	n.act(v, &d)
}

func (n *network) act(v *visit, d *forward.Decision) {
	switch d.Action {
	case forward.Refuse:
		n.answer(v, &reply{reason: d.Reason})
	case forward.Answer:
		v.at.result.HitBytes += int64(v.piece.size)
		n.answer(v, &reply{whole: max(v.whole, n.now), source: v.at, mark: d.Mark})
	default:
		v.next = nil
		if f := v.pending(d.Route); f == nil {
			n.send(v, d.Route)
		} else if f.lingers {
			n.answer(v, &reply{whole: max(f.whole, n.now), source: v.at, mark: f.mark})
		} else {
			f.last.next, f.last = v, v
		}
	}
}

// send starts a fill.
func (n *network) send(v *visit, route fib.Route) {
	f, p := n.fills.take(), v.piece
	f.at, f.piece, f.route, f.first, f.last, f.next, f.lingers, p.pending = v.at, p, route, v, v, p.pending, false, f
	f.field = v.rules.Strategy.Ask(v.subject.Place, v.field)
	if len(route.Hops) == 0 {
		n.countFetch(p)
		f.port = v.at.transit
		asked := n.now + f.port.delay
		n.sendBack(f, asked, &reply{whole: asked, mark: v.rules.Strategy.Answer(f.field, replication.Source{Origin: true})})
		return
	}
	there, next := v.at.port(route.Hops[0]), n.visits.take()
	f.port, route.Hops = there.back, route.Hops[1:]
	next.network, next.at, next.piece, next.asker, next.rules = n, there.to, p, f, nil
	next.route, next.field, next.hopLimit, next.repairs = route, f.field, v.hopLimit-1, 0
	if there.delay == 0 {
		n.onInterest(next)
	} else {
		n.events.push(event{at: n.now + there.delay, visit: next})
	}
}

// answer ends a visit.
func (n *network) answer(v *visit, r *reply) {
	asker := v.asker
	if asker == nil {
		n.countPiece(v, r)
	}
	if n.visits.give(v); asker != nil {
		n.sendBack(asker, n.now, r)
	}
}

// sendBack puts a reply on its link. Bytes stream: they go on as they come, behind
// those that the link was given before.
func (n *network) sendBack(f *fill, at float64, r *reply) {
	p := f.port
	if f.reply = *r; r.reason == ccn.NoReason && p.cut == 0 {
		p.bytes += int64(f.piece.size)
		p.free = max(p.free, at) + p.perByte*float64(f.piece.size)
		f.whole, f.hops = max(r.whole, p.free)+p.delay, r.hops+1
	}
	if at += p.delay; at == n.now {
		n.onReply(f)
	} else {
		n.events.push(event{at: at, fill: f})
	}
}

func (n *network) onReply(f *fill) {
	switch {
	case f.lingers:
		n.endFill(f)
	case f.port.cut > 0 && f.port.noticed > n.now:
		f.reason = ccn.Broken
		n.events.push(event{at: f.port.noticed, fill: f})
	case f.port.cut > 0:
		f.reason = ccn.Broken
		fallthrough
	case f.reason != ccn.NoReason:
		n.onReturn(f)
	default:
		n.onData(f)
	}
}

func (n *network) endFill(f *fill) {
	link := &f.piece.pending
	for *link != f {
		link = &(*link).next
	}
	*link = f.next
	n.fills.give(f)
}

func (n *network) onData(f *fill) {
	v, cached := f.first, false
	v.whole = f.whole
	cached, f.mark = v.rules.OnData(&v.subject, f.field, f.mark, v, n.random)
	r := f.reply
	if f.lingers = f.piece.live && !cached; f.lingers {
		n.events.push(event{at: f.whole + forward.Linger.Seconds(), fill: f})
	} else {
		n.endFill(f)
	}
	for v != nil {
		next, at := v.next, v.at
		n.answer(v, &r)
		v, r.source, r.hops = next, at, 0 // For those who joined, it comes from here.
	}
}

func (n *network) onReturn(f *fill) {
	v, tried, reason := f.first, f.route, f.reason
	for n.endFill(f); v != nil; {
		next, news := v.next, v.follow()
		d := v.rules.OnReturn(v.interest(), &v.subject, tried, reason)
		if d.Action == forward.Refuse && v.rules.Repairs(v.interest(), d.Reason) && v.repairs < forward.MostRepairs && (news || reason == ccn.Broken) {
			v.repairs++
			d = v.rules.ToPoP(v.interest(), &v.subject)
		}
		n.act(v, &d)
		v = next
	}
}
