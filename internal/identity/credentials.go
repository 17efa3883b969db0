package identity

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
)

// ErrNoKeys says that `init` has not been run for a node.
var ErrNoKeys = errors.New("no keys")

// Credentials are one node's keys. The zero Credentials have none, and fail every handshake.
type Credentials struct{ current atomic.Pointer[keys] }

type keys struct {
	own       tls.Certificate
	authority *x509.CertPool
	tokenSum  []byte
}

// hostName is the name in a node's certificate. It is never looked up.
func hostName(node string) string { return node + ".vipeer.internal" }

// Load reads a node's keys from its folder under state, and checks them as its
// neighbours will.
func Load(state, node string) (*Credentials, error) {
	dir := filepath.Join(state, node)
	if !exists(filepath.Join(dir, nodeCert)) {
		return nil, fmt.Errorf("node %s has %w in %s; run `vipeer init` on the fleet file, and copy that folder here if it was made elsewhere", node, ErrNoKeys, dir)
	}
	own, err := tls.LoadX509KeyPair(filepath.Join(dir, nodeCert), filepath.Join(dir, nodeKey))
	if err != nil {
		return nil, fmt.Errorf("reading the keys in %s: %w", dir, err)
	}
	k := &keys{own: own}
	if k.authority, err = readAuthority(dir); err != nil {
		return nil, err
	}
	if _, err := own.Leaf.Verify(x509.VerifyOptions{DNSName: hostName(node), Roots: k.authority}); err != nil {
		return nil, fmt.Errorf("the keys in %s are not valid for node %s: %w; remove them and run `vipeer init` again", dir, node, err)
	}
	if _, ok := own.PrivateKey.(ed25519.PrivateKey); !ok {
		return nil, fmt.Errorf("%s is no Ed25519 key", filepath.Join(dir, nodeKey))
	}
	if k.tokenSum, err = readTokenSum(dir); err != nil {
		return nil, err
	}
	c := &Credentials{}
	c.current.Store(k)
	return c, nil
}

func readAuthority(dir string) (*x509.CertPool, error) {
	text, err := os.ReadFile(filepath.Join(dir, authorityCert))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return pool, err
}

// Replace puts other keys in force for new connections.
func (c *Credentials) Replace(other *Credentials) { c.current.Store(other.current.Load()) }

// Present reports whether there are keys.
func (c *Credentials) Present() bool { return c.current.Load() != nil }

func (c *Credentials) keys() *keys {
	if k := c.current.Load(); k != nil {
		return k
	}
	return &keys{authority: x509.NewCertPool()}
}

// Dialling returns the TLS settings that accept only the named node.
func (c *Credentials) Dialling(node string, protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, RootCAs: c.keys().authority, ServerName: hostName(node),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.keys().own, nil },
	}
}

// Serving returns the TLS settings by which this node proves its name. With
// mutual, only the fleet's nodes are let in.
func (c *Credentials) Serving(mutual bool, adjust ...func(*tls.Config)) *tls.Config {
	settings := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		k := c.current.Load()
		if k == nil {
			return nil, ErrNoKeys
		}
		config := &tls.Config{MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, Certificates: []tls.Certificate{k.own}}
		if mutual {
			config.ClientCAs, config.ClientAuth = k.authority, tls.RequireAndVerifyClientCert
		}
		for _, change := range adjust {
			change(config)
		}
		return config, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: settings}
}

// Accepting returns the TLS settings that accept the fleet's nodes, if welcome
// has nothing against their names.
func (c *Credentials) Accepting(protocol string, welcome func(node string) error) *tls.Config {
	return c.Serving(true, func(config *tls.Config) {
		config.NextProtos, config.DynamicRecordSizingDisabled = []string{protocol}, true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if state.NegotiatedProtocol != protocol {
				return fmt.Errorf("the peer does not speak %s", protocol)
			}
			return welcome(PeerName(state))
		}
	})
}

// PeerName returns the node at the other end of a verified connection.
func PeerName(state tls.ConnectionState) string { return state.PeerCertificates[0].Subject.CommonName }

// Secret derives a key that only this node knows, and that survives restarts. It
// is nil without keys.
func (c *Credentials) Secret(purpose string) *[32]byte {
	if !c.Present() {
		return nil
	}
	key, _ := hkdf.Key(sha256.New, c.keys().own.PrivateKey.(ed25519.PrivateKey).Seed(), nil, purpose, 32) // Fails only for a wrong length.
	return (*[32]byte)(key)
}
