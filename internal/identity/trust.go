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

// ErrOldAuthority says that a node's keys are from an authority that came after those known here.
var ErrOldAuthority = errors.New("its keys are from a newer authority, or from another fleet")

// trust is whose certificates count. It never changes once built.
type trust struct {
	authorities []*x509.Certificate // Two during a rotation, the older first.
	// signed is what those vouch for, and so can be passed on. known also has what retired ones have revoked.
	signed, known revocations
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
		lists, err := readLists(path)
		if err == nil {
			t, err = t.with(lists)
		}
		if err != nil {
			return t, fmt.Errorf("%s: %w; copy it along with %s", path, err, authorityCert)
		}
	}
	heard, _ := readLists(filepath.Join(dir, heardFile)) // Without it, the node has to hear them again.
	return t.recalling(heard), nil
}

// with returns the trust that also has those lists that its authorities have signed.
func (t trust) with(lists []*x509.RevocationList) (_ trust, err error) {
	good := slices.DeleteFunc(slices.Clone(lists), func(list *x509.RevocationList) bool {
		return !slices.ContainsFunc(t.authorities, func(a *x509.Certificate) bool { return list.CheckSignatureFrom(a) == nil })
	})
	if t.signed, t.known = t.signed.with(good...), t.known.with(good...); len(good) < len(lists) {
		err = errors.New("the list of revocations is not signed by an authority that this node trusts")
	}
	return t, err
}

// recalling is with for lists that were checked when they came. Their authority may since have been retired.
func (t trust) recalling(lists []*x509.RevocationList) trust {
	t, _ = t.with(lists)
	t.known = t.known.with(lists...)
	return t
}

func (t trust) revokes(cert *x509.Certificate) bool { return t.known.cover(cert) }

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

// judgeCalled is judge for an operator whose trust is from dir. It says which end has the older keys.
func (t trust) judgeCalled(chain []*x509.Certificate, dir string) error {
	err := t.judge(chain, "")
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
		return err
	} else if stampOf(chain[0]) > stampOf(t.authorities[0]) {
		return fmt.Errorf("%w; replace %s with the one from where `vipeer keys` runs", ErrOldAuthority, filepath.Join(dir, authorityCert))
	}
	return errors.New("its keys are from a retired authority, or from another fleet; copy its newest folder to it, and send it SIGHUP")
}

// Trusting returns the TLS settings that accept any node of the fleet whose state,
// or any part of it, is in a folder. They are nil if there is none.
func Trusting(state string, nodes []string) *tls.Config {
	for _, folder := range append([]string{AuthorityDir}, nodes...) {
		dir := filepath.Join(state, folder)
		if t, err := readTrust(dir); len(t.authorities) > 0 {
			return &tls.Config{
				MinVersion:         tls.VersionTLS13,
				InsecureSkipVerify: true, // Only the name: every machine's node may have the same loopback address.
				VerifyConnection: func(state tls.ConnectionState) error {
					return errors.Join(err, t.judgeCalled(state.PeerCertificates, dir))
				},
			}
		}
	}
	return nil
}
