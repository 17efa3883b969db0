package identity

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// Credentials are one node's keys.
type Credentials struct {
	own       tls.Certificate
	authority *x509.CertPool
}

// hostName is the name in a node's certificate. It is never looked up.
func hostName(node string) string { return node + ".vipeer.internal" }

// Load reads a node's keys from its folder under state, and checks them as its
// neighbours will.
func Load(state, node string) (*Credentials, error) {
	dir := filepath.Join(state, node)
	if !exists(filepath.Join(dir, nodeCert)) {
		return nil, fmt.Errorf("node %s has no keys in %s; run `vipeer init` on the fleet file, and copy that folder here if it was made elsewhere", node, dir)
	}
	own, err := tls.LoadX509KeyPair(filepath.Join(dir, nodeCert), filepath.Join(dir, nodeKey))
	if err != nil {
		return nil, fmt.Errorf("reading the keys in %s: %w", dir, err)
	}
	authority, err := os.ReadFile(filepath.Join(dir, authorityCert))
	if err != nil {
		return nil, err
	}
	c := &Credentials{own: own, authority: x509.NewCertPool()}
	c.authority.AppendCertsFromPEM(authority)
	if _, err := own.Leaf.Verify(x509.VerifyOptions{DNSName: hostName(node), Roots: c.authority}); err != nil {
		return nil, fmt.Errorf("the keys in %s are not valid for node %s: %w; remove them and run `vipeer init` again", dir, node, err)
	}
	if _, ok := own.PrivateKey.(ed25519.PrivateKey); !ok {
		return nil, fmt.Errorf("%s is no Ed25519 key", filepath.Join(dir, nodeKey))
	}
	return c, nil
}

// Dialling returns the TLS settings that accept only the named node.
func (c *Credentials) Dialling(node, protocol string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
		Certificates: []tls.Certificate{c.own}, RootCAs: c.authority, ServerName: hostName(node),
	}
}

// Accepting returns the TLS settings that accept the fleet's nodes, if welcome
// has nothing against their names.
func (c *Credentials) Accepting(protocol string, welcome func(node string) error) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{c.own}, ClientCAs: c.authority, ClientAuth: tls.RequireAndVerifyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.NegotiatedProtocol != protocol {
				return fmt.Errorf("the peer does not speak %s", protocol)
			}
			return welcome(PeerName(state))
		},
	}
}

// PeerName returns the node at the other end of a verified connection.
func PeerName(state tls.ConnectionState) string { return state.PeerCertificates[0].Subject.CommonName }

// Secret derives a key that only this node knows, and that survives restarts.
func (c *Credentials) Secret(purpose string) [32]byte {
	key, _ := hkdf.Key(sha256.New, c.own.PrivateKey.(ed25519.PrivateKey).Seed(), nil, purpose, 32) // Fails only for a wrong length.
	return [32]byte(key)
}
