package edge

import (
	"net/netip"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
	"github.com/vipeer-cdn/vipeer/node/edge/gate"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// admit reports whether a request may go on, and answers it if not.
func (e *Edge) admit(x *Exchange) bool {
	g := x.service.gate
	if g == nil {
		return true
	}
	viewer, secure := e.viewer(x)
	x.asked = gate.Request{
		Viewer: viewer, Secure: secure, Method: x.Method, Host: x.Host, Rest: x.Target[len(x.route.path):], Token: x.token, Header: x.Header, Now: x.began,
	}
	var refusal *gate.Refusal
	if x.visit, refusal = g.Enter(&x.asked); refusal == nil && !x.rule.Open {
		refusal = g.Judge(&x.asked, x.isPreflight())
		// The operator's check has taken it, and it goes no further.
		x.authorized = x.authorized && x.service.Access.AuthRequest == ""
	}
	if refusal == nil {
		return true
	} else if refusal.Detail != "" {
		e.warn(x, "viewers are refused, as their access cannot be checked", "detail", refusal.Detail)
	}
	e.metrics.refusals.WithLabelValues(x.service.Name, string(refusal.By)).Inc()
	e.refuse(x, refusal.Status, refusal.Reason, []byte(refusal.Fields))
	return false
}

// StaysOnOldTier gives the same answer on every tracker. As the share falls, viewers only ever move to the fleet.
func StaysOnOldTier(viewer netip.Addr, c fleet.Cutover) bool {
	const seed = 0x6375746f766572 // Or they would be the viewers whom edges shed.
	return rendezvous.Fraction(tracker.Identity(viewer)^seed) < float64(c.Share)
}

// cutOver sends a viewer to the old tier, if it is to stay there.
func (e *Edge) cutOver(x *Exchange) bool {
	if e.Tracker == nil || x.service.Cutover.Share == 0 {
		return false
	}
	viewer, secure := e.viewer(x)
	if !StaysOnOldTier(viewer, x.service.Cutover) {
		return false
	}
	old := string(x.service.Cutover.Old)
	if _, rest, _ := strings.Cut(old, "://"); !x.service.Cutover.Old.HasPort() {
		old = map[bool]string{false: "http://", true: "https://"}[secure] + rest
	}
	e.metrics.keptOnOld.WithLabelValues(x.service.Name).Inc()
	x.sendAway(old)
	return true
}
