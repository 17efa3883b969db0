package identity

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/rand/v2"
	"time"
)

// Dialling returns the TLS settings that accept only the named node. They follow
// every later change of the keys.
func (c *Credentials) Dialling(node string, protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, ServerName: hostName(node),
		InsecureSkipVerify:   true, // RootCAs could not change, so VerifyConnection does the whole check.
		VerifyConnection:     func(state tls.ConnectionState) error { return c.judge(state.PeerCertificates, hostName(node)) },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.keys().own, nil },
	}
}

// Serving returns the TLS settings by which this node proves its name to anybody.
func (c *Credentials) Serving() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if !c.Present() {
				return nil, ErrNoKeys
			}
			return &c.keys().own, nil
		},
	}
}

// Accepting is Serving for the fleet's nodes alone. Unless welcome is nil, it may have
// something against their names.
func (c *Credentials) Accepting(welcome func(node string) error, protocols ...string) *tls.Config {
	config := c.Serving()
	config.NextProtos, config.ClientAuth = protocols, tls.RequireAnyClientCert
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := c.judge(state.PeerCertificates, "")
		if err == nil && welcome != nil {
			return welcome(PeerName(state))
		}
		return err
	}
	return config
}

// judge also fails for a node that knows itself to be revoked, which then keeps away
// from an outside NATS cluster that has yet to be told.
func (c *Credentials) judge(chain []*x509.Certificate, host string) error {
	if err := c.Err(); err != nil {
		return err
	}
	return c.keys().judge(chain, host)
}

// PeerName returns the node at the other end of a verified connection.
func PeerName(state tls.ConnectionState) string { return state.PeerCertificates[0].Subject.CommonName }

const (
	recheckPeriod = 250 * time.Millisecond
	// A connection that was made under a retired authority lasts between one and two of
	// these, so that the reload is answered, and links are not all dialled anew at once.
	retirementGrace = 2 * time.Second
)

// Recheck calls check every so often, and returns its first error, or that of ctx.
func Recheck(ctx context.Context, check func(now time.Time) error) error {
	for ticks := time.Tick(recheckPeriod); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case now := <-ticks:
			if err := check(now); err != nil {
				return err
			}
		}
	}
}

// A Peer is the other end of an open connection. It is for one goroutine.
type Peer struct {
	credentials *Credentials
	chain       []*x509.Certificate
	judgedBy    *keys
	fault       error
	ends        time.Time
}

// Peer returns the other end of a connection whose handshake has succeeded.
func (c *Credentials) Peer(state tls.ConnectionState) *Peer {
	return &Peer{credentials: c, chain: state.PeerCertificates}
}

// Err returns why the connection must end now, or nil. It costs next to nothing
// unless the keys have changed.
func (p *Peer) Err(now time.Time) error {
	if k := p.credentials.keys(); k != p.judgedBy {
		before := p.fault
		if p.judgedBy, p.fault = k, p.credentials.judge(p.chain, ""); errors.Is(p.fault, ErrRevoked) {
			p.ends = now
		} else if before == nil {
			p.ends = now.Add(retirementGrace + rand.N(retirementGrace))
		}
	}
	if now.Before(p.ends) {
		return nil
	}
	return p.fault
}
