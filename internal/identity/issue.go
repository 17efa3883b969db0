// Package identity makes and loads the keys by which nodes know each other.
//
// A fleet has one authority, which signs a certificate for each node's name:
//
//	STATE/_authority/authority.crt, authority.key   only where `init` runs
//	STATE/NAME/authority.crt, node.crt, node.key    on that node
package identity

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// AuthorityDir cannot be a node's folder: no name starts with an underscore.
	AuthorityDir = "_authority"

	authorityCert = "authority.crt"
	authorityKey  = "authority.key"
	nodeCert      = "node.crt"
	nodeKey       = "node.key"

	authorityYears = 20
	nodeYears      = 10
	clockSkew      = 24 * time.Hour
)

// Issue makes keys under state for the nodes that have none, and the authority
// if the fleet has no keys yet. It replaces nothing, and returns the nodes that
// it made keys for.
func Issue(state string, nodes []string) (issued []string, err error) {
	for _, name := range nodes {
		if !exists(filepath.Join(state, name, nodeCert)) {
			issued = append(issued, name)
		}
	}
	if len(issued) == 0 {
		return nil, nil
	}
	dir := filepath.Join(state, AuthorityDir)
	if !exists(filepath.Join(dir, authorityCert)) {
		if len(issued) < len(nodes) {
			return nil, fmt.Errorf("some nodes in %s have keys, but the authority that signed them is not in %s; run init where the fleet's first keys were made", state, dir)
		}
		if err := makeAuthority(dir); err != nil {
			return nil, err
		}
	}
	authority, err := tls.LoadX509KeyPair(filepath.Join(dir, authorityCert), filepath.Join(dir, authorityKey))
	if err != nil {
		return nil, fmt.Errorf("reading the fleet's authority in %s: %w", dir, err)
	}
	for _, name := range issued {
		if err := makeNode(filepath.Join(state, name), name, authority); err != nil {
			return nil, err
		}
	}
	return issued, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func makeAuthority(dir string) error {
	return create(dir, authorityCert, authorityKey, nil, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "ViPeeR fleet " + rand.Text()[:8]},
		NotAfter: time.Now().AddDate(authorityYears, 0, 0),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	})
}

func makeNode(dir, name string, authority tls.Certificate) error {
	if err := writePEM(filepath.Join(dir, authorityCert), "CERTIFICATE", authority.Leaf.Raw); err != nil {
		return err
	}
	return create(dir, nodeCert, nodeKey, &authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{hostName(name)},
		NotAfter:    time.Now().AddDate(nodeYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// create writes a new key and then its certificate, which marks the pair as
// complete. Without a signer, the certificate signs itself.
func create(dir, certFile, keyFile string, signer *tls.Certificate, template *x509.Certificate) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	parent, parentKey := template, crypto.PrivateKey(private)
	if signer != nil {
		parent, parentKey = signer.Leaf, signer.PrivateKey
	}
	template.NotBefore = time.Now().Add(-clockSkew)
	cert, err := x509.CreateCertificate(rand.Reader, template, parent, public, parentKey)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	if err := writePEM(filepath.Join(dir, keyFile), "PRIVATE KEY", key); err != nil {
		return err
	}
	return writePEM(filepath.Join(dir, certFile), "CERTIFICATE", cert)
}

func writePEM(path, kind string, der []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
