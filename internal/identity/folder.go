// Package identity makes and loads the keys by which nodes know each other.
//
// A fleet's Authority signs a certificate for each node's name, and the list of those
// that are revoked. All that it has made is in one file, from which every other can be
// written again:
//
//	STATE/_authority/ledger.json                 only where `init` runs
//	                 admin.token, authority.crt, revoked.crl   for operators
//	STATE/NAME/      node.crt, node.key, authority.crt, revoked.crl,
//	                 admin.sha256, fleet.key, keys.format      copied to that node
//	                 heard.crl, used.json                      written by that node
package identity

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// AuthorityDir cannot be a node's folder: no name starts with an underscore.
	AuthorityDir = "_authority"
	// Cluster is the name and the folder of an outside NATS cluster.
	Cluster = "_nats"
	// Format is the version of the ledger, and of the files in a node's folder.
	Format = 1

	ledgerFile    = "ledger.json"
	formatFile    = "keys.format"
	formatLine    = "vipeer-keys %d\n"
	authorityCert = "authority.crt"
	nodeCert      = "node.crt"
	nodeKey       = "node.key"
	revokedFile   = "revoked.crl"
	// heardFile is apart from revokedFile so that copying an older folder undoes no revocation.
	heardFile    = "heard.crl"
	usedFile     = "used.json" // The Ages of the keys that were last in force.
	tokenSumFile = "admin.sha256"
	fleetKeyFile = "fleet.key"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Put writes a file that follows from the ledger, unless it is right already. It does
// not wait for the disk: what a power cut takes, the next command writes again.
func Put(path string, text []byte) error {
	if held, err := os.ReadFile(path); err == nil && bytes.Equal(held, text) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func encodePEM(kind string, ders ...[]byte) (text []byte) {
	for _, der := range ders {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}
	return text
}

func readPEM(path string) (ders [][]byte, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		ders = append(ders, block.Bytes)
	}
	if len(ders) == 0 {
		return nil, fmt.Errorf("%s holds no PEM", path)
	}
	return ders, nil
}

func parseCertificates(ders ...[]byte) ([]*x509.Certificate, error) {
	return x509.ParseCertificates(bytes.Join(ders, nil))
}
