// Package identity makes and loads the keys by which nodes know each other.
//
// A fleet has one authority, which signs a certificate for each node's name:
//
//	STATE/_authority/authority.crt, authority.key, admin.token   only where `init` runs
//	STATE/NAME/authority.crt, node.crt, node.key, admin.sha256   on that node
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
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// AuthorityDir cannot be a node's folder: no name starts with an underscore.
	AuthorityDir = "_authority"
	// Cluster is the name and the folder of an outside NATS cluster.
	Cluster = "_nats"

	authorityCert = "authority.crt"
	authorityKey  = "authority.key"
	nodeCert      = "node.crt"
	nodeKey       = "node.key"

	authorityYears = 20
	nodeYears      = 10
	clockSkew      = 24 * time.Hour
)

// Issue makes keys under state for the nodes that have none, and the authority
// and the admin token if the fleet has no keys yet. It replaces no key, and returns
// the nodes that it made keys for.
func Issue(state string, nodes []string) (issued []string, err error) {
	for _, name := range nodes {
		if !exists(filepath.Join(state, name, nodeCert)) {
			issued = append(issued, name)
		}
	}
	switch dir := filepath.Join(state, AuthorityDir); {
	case exists(filepath.Join(dir, authorityCert)):
	case len(issued) == 0:
		return nil, nil
	case len(issued) < len(nodes):
		return nil, fmt.Errorf("some nodes in %s have keys, but the authority that signed them is not in %s; run init where the fleet's first keys were made", state, dir)
	default:
		if err := makeAuthority(dir); err != nil {
			return nil, err
		}
	}
	for _, name := range issued {
		if err := makeNode(state, name, nil); err != nil {
			return nil, err
		}
	}
	return issued, issueToken(state, nodes)
}

// IssueCluster makes the keys that the servers of an outside NATS cluster share,
// unless there are some that are good for all their hosts.
func IssueCluster(state string, hosts []string) error {
	if c, err := Load(state, Cluster); err == nil &&
		!slices.ContainsFunc(hosts, func(host string) bool { return c.keys().own.Leaf.VerifyHostname(host) != nil }) {
		return nil
	}
	return makeNode(state, Cluster, hosts)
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

func makeNode(state, name string, hosts []string) error {
	dir, signer := filepath.Join(state, name), filepath.Join(state, AuthorityDir)
	authority, err := tls.LoadX509KeyPair(filepath.Join(signer, authorityCert), filepath.Join(signer, authorityKey))
	if err != nil {
		return fmt.Errorf("reading the fleet's authority in %s: %w", signer, err)
	}
	if err := writePEM(filepath.Join(dir, authorityCert), "CERTIFICATE", authority.Leaf.Raw); err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{hostName(name)},
		NotAfter:    time.Now().AddDate(nodeYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return create(dir, nodeCert, nodeKey, &authority, template)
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
