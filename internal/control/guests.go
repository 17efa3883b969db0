package control

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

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

// noteServer is the option by which recheckServer learns whom the client talks to.
// Conn.TLSConnectionState would say so too, but races with reconnection.
func (c *Client) noteServer(o *nats.Options) error {
	if o.TLSConfig != nil {
		verify := o.TLSConfig.VerifyConnection
		o.TLSConfig.VerifyConnection = func(state tls.ConnectionState) error {
			err := verify(state)
			if err == nil {
				c.server.Store(c.config.Keys.Peer(state))
			}
			return err
		}
	}
	return nil
}

// recheckServer leaves a server that is no longer trusted.
func (c *Client) recheckServer() {
	_ = identity.Recheck(c.ctx, func(now time.Time) error {
		if peer := c.server.Load(); peer != nil {
			if err := peer.Err(now); err != nil && c.server.CompareAndSwap(peer, nil) {
				c.config.Log.Info("leaving the control plane's server", "error", err)
				_ = c.conn.ForceReconnect()
			}
		}
		return nil
	})
}
