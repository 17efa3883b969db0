package control

import (
	"crypto/x509"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

// TLS judges a certificate only at the handshake. What is here ends the connections
// whose other end has since been revoked, or whose authority has been retired.

// guests are the clients of an embedded server, by its numbers for them.
type guests struct {
	keys *identity.Credentials
	mu   sync.Mutex
	all  map[uint64]guest
}

type guest struct {
	name string
	*identity.Peer
}

// Check implements server.Authentication. TLS has judged the client already, unless it
// is in this process.
func (g *guests) Check(client server.ClientAuthentication) bool {
	if state := client.GetTLSConnectionState(); state != nil && len(state.PeerCertificates) > 0 {
		id := client.GetID()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.all[id] = guest{identity.PeerName(*state), g.keys.Peer(*state)}
	}
	return true
}

func (g *guests) recheck(s *server.Server, now time.Time, log *slog.Logger) {
	g.mu.Lock()
	all := maps.Clone(g.all) // The server is never called with the lock held.
	g.mu.Unlock()
	for id, guest := range all {
		if err := guest.Err(now); err != nil && s.DisconnectClientByID(id) == nil {
			log.Info("closed a connection to the control plane", "client", guest.name, "error", err)
		} else if s.GetClient(id) == nil {
			g.mu.Lock()
			delete(g.all, id)
			g.mu.Unlock()
		}
	}
}

// recheckServer leaves a server that is no longer trusted.
func (c *Client) recheckServer() {
	var shown *x509.Certificate
	var peer *identity.Peer
	_ = identity.Recheck(c.ctx, func(now time.Time) error {
		state, err := c.conn.TLSConnectionState()
		if err != nil || len(state.PeerCertificates) == 0 {
			return nil
		} else if !state.PeerCertificates[0].Equal(shown) {
			shown, peer = state.PeerCertificates[0], c.config.Keys.Peer(state)
		}
		if err := peer.Err(now); err != nil {
			c.config.Log.Info("leaving the control plane's server", "error", err)
			_ = c.conn.ForceReconnect()
		}
		return nil
	})
}
