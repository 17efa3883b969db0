package edge

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// Redirects and steering hold nothing to protect, and an edge's answer has its own CORS.
const openToAll = "Access-Control-Allow-Origin: *\r\n"

// redirect sends the viewer to an edge, for what a mere tracker does not serve.
func (e *Edge) redirect(x *Exchange) {
	viewer, secure := e.viewer(x)
	if choice := e.Tracker.Choose(viewer, x.name); choice.None() {
		e.fallBack(x)
	} else {
		x.sendTo(e.Tracker.URL(choice, secure) + x.carry() + x.service.EdgePath() + x.Target[len(x.route.path):])
	}
}

// fallBack answers a viewer for whom no edge is left.
func (e *Edge) fallBack(x *Exchange) {
	if x.service.Fallback != "" {
		x.sendAway(string(x.service.Fallback))
		return
	}
	x.outcome.kind, x.failure = failed, "no-edge"
	seconds := int(time.Duration(e.Fleet.SteeringInterval) / time.Second)
	Refuse(x, http.StatusServiceUnavailable, "every edge is down, drained or cut off from the origin", []byte(openToAll+"Retry-After: "+strconv.Itoa(seconds)+"\r\n"))
}

// sendAway redirects to the service's folder outside the fleet, where a token is known only as RFC 9246 has it.
func (x *Exchange) sendAway(folder string) {
	target := ccn.Name(x.Target[len(x.route.path):])
	if token := x.carriedToken(); token != "" {
		target = target.WithQuery(fleet.TokenParameter + "=" + token)
	}
	x.sendTo(folder + string(target))
}

func (x *Exchange) sendTo(url string) {
	x.outcome.kind = redirected
	fields := dated("Cache-Control: private, no-cache\r\n"+openToAll).With("Location", url)
	x.Begin(http.StatusTemporaryRedirect, 0, fields, nil)
	x.End()
}

// steer tells a player which of its edges to use.
func (e *Edge) steer(x *Exchange) {
	const methods = "GET, HEAD, OPTIONS"
	fields := dated("Cache-Control: no-store\r\n")
	if x.site == "" {
		fields += openToAll
	} else { // A player may send its credentials everywhere, and then "*" will not do.
		fields = fields.With(allowOrigin, x.site).With("Access-Control-Allow-Credentials", "true").With("Vary", "Origin")
	}
	viewer, secure := e.viewer(x)
	steering, err := e.Tracker.Steer(viewer, string(e.appendSite(nil, x, secure)), x.Target)
	switch x.outcome.kind = steered; {
	case err != nil:
		x.outcome.kind = refused
		Refuse(x, http.StatusBadRequest, err.Error(), []byte(openToAll))
	case x.Method == http.MethodOptions:
		fields = fields.With("Access-Control-Allow-Methods", methods).With("Access-Control-Max-Age", "7200").
			With("Access-Control-Allow-Headers", x.Header.Get("Access-Control-Request-Headers"))
		x.Begin(http.StatusNoContent, 0, fields, nil)
		x.End()
	case !x.reads():
		x.outcome.kind = refused
		Refuse(x, http.StatusMethodNotAllowed, "steering does not take that method", []byte(openToAll+"Allow: "+methods+"\r\n"))
	default:
		text, _ := json.Marshal(steering)
		x.Begin(http.StatusOK, int64(len(text)), fields+ccn.Header("Content-Type: application/json\r\nX-Content-Type-Options: nosniff\r\n"), nil)
		_, _ = x.Write(text)
		x.End()
	}
}
