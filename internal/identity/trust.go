package identity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// ErrRevoked says that the authority has taken a certificate back.
var ErrRevoked = errors.New("revoked")

// trust is whose certificates count. It never changes once built.
type trust struct {
	authorities []*x509.Certificate // Two during a rotation, the older first.
	revoked     *x509.RevocationList
}

func readTrust(dir string) (t trust, _ error) {
	ders, err := readPEM(filepath.Join(dir, authorityCert))
	if err == nil {
		t.authorities, err = parseCertificates(ders...)
	}
	if err != nil {
		return t, err
	}
	// An operator may have only authority.crt.
	if path := filepath.Join(dir, revokedFile); exists(path) {
		if ders, err = readPEM(path); err == nil {
			t, err = t.with(ders[0])
		}
		if err != nil {
			return t, fmt.Errorf("%s: %w", path, err)
		}
	}
	// What was heard may be from an authority that has since been retired.
	if ders, err := readPEM(filepath.Join(dir, heardFile)); err == nil {
		t, _ = t.with(ders[0])
	}
	return t, nil
}

// with returns the trust that has a list of revocations, if that is newer than its own.
func (t trust) with(list []byte) (trust, error) {
	parsed, err := x509.ParseRevocationList(list)
	switch {
	case err != nil:
		return t, fmt.Errorf("the list of revocations cannot be read: %w", err)
	case !slices.ContainsFunc(t.authorities, func(a *x509.Certificate) bool { return parsed.CheckSignatureFrom(a) == nil }):
		return t, errors.New("the list of revocations is not signed by an authority that this node trusts")
	case parsed.Number != nil && parsed.Number.Uint64() > t.number():
		t.revoked = parsed
	}
	return t, nil
}

func (t trust) number() uint64 {
	if t.revoked == nil {
		return 0
	}
	return t.revoked.Number.Uint64()
}

func (t trust) revokes(cert *x509.Certificate) bool {
	return t.revoked != nil && slices.ContainsFunc(t.revoked.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool {
		return e.SerialNumber.Cmp(cert.SerialNumber) == 0
	})
}

// verify checks that a chain is the fleet's, and for a host name unless that is "".
func (t trust) verify(chain []*x509.Certificate, host string) error {
	if len(chain) == 0 {
		return errors.New("the other end shows no certificate")
	}
	options := x509.VerifyOptions{DNSName: host, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, authority := range t.authorities {
		options.Roots.AddCert(authority)
	}
	for _, bridge := range chain[1:] {
		options.Intermediates.AddCert(bridge)
	}
	_, err := chain[0].Verify(options)
	return err
}

// judge is verify for a chain that must not be revoked either.
func (t trust) judge(chain []*x509.Certificate, host string) error {
	if len(chain) > 0 && t.revokes(chain[0]) {
		return fmt.Errorf("the certificate of %.63s is %w", chain[0].Subject.CommonName, ErrRevoked)
	}
	return t.verify(chain, host)
}

// Trusting returns the TLS settings that accept any node of the fleet whose state,
// or any part of it, is in a folder. They are nil if there is none.
func Trusting(state string, nodes []string) *tls.Config {
	for _, folder := range append([]string{AuthorityDir}, nodes...) {
		if t, err := readTrust(filepath.Join(state, folder)); len(t.authorities) > 0 {
			return &tls.Config{
				MinVersion:         tls.VersionTLS13,
				InsecureSkipVerify: true, // Only the name: every machine's node may have the same loopback address.
				VerifyConnection:   func(state tls.ConnectionState) error { return errors.Join(err, t.judge(state.PeerCertificates, "")) },
			}
		}
	}
	return nil
}
