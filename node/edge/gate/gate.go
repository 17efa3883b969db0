// Package gate decides who may use a service. It is asked before the store is, so all
// whom it lets in share one stored copy.
package gate

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/gaissmai/bart"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A Check is one that can refuse a request. Checks are metric labels.
type Check string

// The checks, in their order.
const (
	Address     Check = "address"
	Limit       Check = "limit"
	Token       Check = "token"
	AuthRequest Check = "auth-request"
)

// A Refusal is the answer to a request that is not let in.
type Refusal struct {
	By     Check
	Status int
	Reason string // Fit for the viewer, and for the log.
	Fields ccn.Header
	Detail string // For the operator, if the fault is not the viewer's.
}

// A Request is what the gate knows of one. Its strings are valid only during a call.
type Request struct {
	Viewer       netip.Addr
	Secure       bool
	Method, Host string
	Rest         string // The path below the service and the query, without the token.
	Token        string
	Header       ccn.Header
	Now          time.Time
}

// A Gate is that of one service at one node, under one fleet file.
type Gate struct {
	allowed *bart.Lite // Nil lets all in.
	limits  *limits
	tokens  *tokens
	auth    *auth
}

// Load returns the gates of the services that need one, by name.
func Load(f *fleet.Fleet, n *fleet.Node) (gates map[string]*Gate, err error) {
	gates = map[string]*Gate{}
	remembered := max(1<<10, int(n.RAM>>14)) // At about 500 bytes each, a 32nd of its memory.
	for i := range f.Services {
		s, g := &f.Services[i], &Gate{}
		for _, prefix := range s.Access.Allow {
			if g.allowed == nil {
				g.allowed = &bart.Lite{}
			}
			g.allowed.Insert(prefix.Prefix)
		}
		if s.Access.RequestsPerSecond+s.Access.RequestsAtOnce > 0 {
			g.limits = newLimits(s.Access, 8*remembered)
		}
		if len(s.Access.Keys) > 0 {
			if g.tokens, err = loadTokens(f, s, remembered); err != nil {
				return nil, err
			}
		}
		if s.Access.AuthRequest != "" {
			g.auth = newAuth(s, remembered)
		}
		if *g != (Gate{}) {
			gates[s.Name] = g
		}
	}
	return gates, nil
}

var stranger = &Refusal{By: Address, Status: http.StatusForbidden, Reason: "this service is not for this address"}

// Enter checks where a request comes from. Unless it is refused, it must Leave.
func (g *Gate) Enter(r *Request) (Visit, *Refusal) {
	if g.allowed != nil && !g.allowed.Contains(r.Viewer.Unmap().WithZone("")) {
		return Visit{}, stranger
	} else if g.limits == nil {
		return Visit{}, nil
	}
	return g.limits.enter(r.Viewer, r.Now)
}

// Judge checks what a request presents. A browser's preflight has only its URL.
func (g *Gate) Judge(r *Request, preflight bool) *Refusal {
	if g.tokens != nil {
		if err := g.tokens.check(r); err != nil {
			return &Refusal{By: Token, Status: http.StatusForbidden, Reason: err.Error()}
		}
	}
	if g.auth != nil && !preflight {
		return g.auth.check(r)
	}
	return nil
}
