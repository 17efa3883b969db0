package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net"
	"slices"
	"time"
)

const (
	// DefaultValidity is how long a node's certificate lasts. It is long, as renewing
	// takes an operator, and a key that is lost can be revoked.
	DefaultValidity   = 3650 * day
	authorityValidity = 2 * DefaultValidity
	clockSkew         = day
	fleetKeySize      = 32
)

// A ledger is all that an authority has made. Its methods do no I/O.
type ledger struct {
	Format   int    `json:"format"`
	FleetKey []byte `json:"fleet_key"`
	// During a rotation, Signers or Tokens have a second, newer entry.
	Signers []pair  `json:"authorities"`
	Tokens  []token `json:"tokens"`
	// Bridge is the newer authority's key, signed by the older. Nodes that have new
	// certificates show it, and so are accepted by those that have not been updated yet.
	Bridge      []byte             `json:"bridge,omitempty"`
	Members     map[string]*member `json:"members"`
	Revocations []byte             `json:"revocations"` // An X.509 CRL.
	Stamp       Stamp              `json:"stamp"`       // The last that was given out.
}

type pair struct {
	Cert certificate `json:"certificate"`
	Seed []byte      `json:"key"`
}

func (p pair) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(p.Seed) }

// A member is a node's name, or the Cluster.
type member struct {
	pair
	Hosts   []string `json:"hosts,omitempty"`
	Revoked bool     `json:"revoked,omitempty"`
	// Life is the name's last revocation before its certificate was made, or 0.
	Life Stamp `json:"life"`
}

// user is the name by which an outside NATS server knows a member. It outlasts
// renewals, so that they need no change there, but not a revocation.
func (m *member) user(name string) string {
	if name == Cluster {
		return ClusterUser
	}
	return fmt.Sprintf("%s.%d.user.internal", name, m.Life)
}

// ClusterUser is the name by which the servers of an outside cluster know each other.
const ClusterUser = "cluster.user.internal"

// sign makes a certificate for a key. It ends no later than its signer's. Without a
// signer, the certificate signs itself.
func sign(template *x509.Certificate, key ed25519.PrivateKey, signer *pair, now time.Time) (p pair, _ error) {
	parent, parentKey := template, key
	if signer != nil {
		if parent, parentKey = signer.Cert.Certificate, signer.key(); template.NotAfter.After(parent.NotAfter) {
			template.NotAfter = parent.NotAfter
		}
	}
	template.NotBefore = now.Add(-clockSkew)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err == nil {
		p.Cert.Certificate, err = x509.ParseCertificate(der)
	}
	p.Seed = key.Seed()
	return p, err
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // It never fails.
	return b
}

func newKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(random(ed25519.SeedSize)) }

func (l *ledger) newest() *pair { return &l.Signers[len(l.Signers)-1] }

// addSigner makes the first authority, or the next and its bridge.
func (l *ledger) addSigner(now time.Time) error {
	key, template := newKey(), x509.Certificate{
		SerialNumber: serial{stamp: l.stamp(now)}.number(),
		Subject:      pkix.Name{CommonName: "ViPeeR fleet " + rand.Text()[:8]},
		NotAfter:     now.Add(authorityValidity),
		KeyUsage:     x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:         true, BasicConstraintsValid: true, MaxPathLen: 1, // For a bridge.
	}
	signer, err := sign(new(template), key, nil, now)
	if err == nil && len(l.Signers) > 0 {
		var bridge pair
		if bridge, err = sign(&template, key, l.newest(), now); err == nil {
			l.Bridge = bridge.Cert.Raw
		}
	}
	l.Signers = append(l.Signers, signer)
	return err
}

// issue gives a name a new key. Its earlier certificates stay valid, unless they are revoked.
func (l *ledger) issue(name string, validity time.Duration, now time.Time) (err error) {
	if now.After(l.newest().Cert.NotAfter) {
		return fmt.Errorf("the authority expired on %s; run `vipeer keys rotate authority`", l.newest().Cert.NotAfter.Format(time.DateOnly))
	}
	m := l.member(name)
	m.Revoked, m.Life = false, l.trust().signed.upTo[sumOf(name)]
	template := &x509.Certificate{
		SerialNumber: serial{sumOf(name), l.stamp(now)}.number(),
		Subject:      pkix.Name{CommonName: name},
		DNSNames:     []string{hostName(name), m.user(name)},
		NotAfter:     now.Add(validity),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range m.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	m.pair, err = sign(template, newKey(), l.newest(), now)
	return err
}

func (l *ledger) member(name string) *member {
	if l.Members[name] == nil {
		l.Members[name] = &member{}
	}
	return l.Members[name]
}

// lacks reports whether a name that is not revoked has no good certificate from the newest authority.
func (l *ledger) lacks(name string, now time.Time) bool {
	m := l.Members[name]
	return m == nil || !m.Revoked && (now.After(m.Cert.NotAfter) || m.Cert.Issuer.CommonName != l.newest().Cert.Subject.CommonName)
}

// signRevocations makes the next list, of all that the last one had and more. The oldest
// authority signs it, which is the one that every node trusts at every step of a rotation.
func (l *ledger) signRevocations(more map[nameSum]Stamp, now time.Time) (err error) {
	all := l.trust().signed
	for name, stamp := range more {
		all.upTo[name], l.Stamp = max(all.upTo[name], stamp), max(l.Stamp, stamp)
	}
	for _, m := range l.Members {
		m.Revoked = all.cover(m.Cert.Certificate)
	}
	list := &x509.RevocationList{Number: new(big.Int).SetUint64(uint64(l.stamp(now))), ThisUpdate: now, NextUpdate: now.Add(authorityValidity)}
	for name, stamp := range all.upTo {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: serial{name, stamp}.number(), RevocationTime: time.UnixMicro(int64(stamp))})
	}
	slices.SortFunc(list.RevokedCertificateEntries, func(a, b x509.RevocationListEntry) int { return a.SerialNumber.Cmp(b.SerialNumber) })
	signer := l.Signers[0]
	if l.Revocations, err = x509.CreateRevocationList(rand.Reader, list, signer.Cert.Certificate, signer.key()); len(l.Revocations) > mostListBytes {
		return fmt.Errorf("the list of revocations would pass its limit of %d KiB; start a new fleet with `vipeer init` in an empty state folder", mostListBytes>>10)
	}
	return err
}

// mostListBytes lets two lists, of about 6,500 names each, travel in one NATS message.
const mostListBytes = 256 << 10

// learn takes in what those lists revoke that its authorities have signed, and reports whether any of it was news.
func (l *ledger) learn(lists []*x509.RevocationList, now time.Time) (bool, error) {
	own := l.trust()
	all, _ := own.with(lists) // Whatever else they are is no evidence.
	if all.signed.weight() == own.signed.weight() {
		return false, nil
	}
	err := l.signRevocations(all.signed.upTo, now)
	for _, name := range slices.Sorted(maps.Keys(l.Members)) {
		// Keys that were made in ignorance have the NATS user of the revoked ones.
		if m := l.Members[name]; err == nil && !m.Revoked && m.Life < all.signed.upTo[sumOf(name)] {
			err = l.issue(name, m.Cert.NotAfter.Sub(now), now)
		}
	}
	return true, err
}

func (l *ledger) trust() (t trust) {
	for _, signer := range l.Signers {
		t.authorities = append(t.authorities, signer.Cert.Certificate)
	}
	lists, _ := parseLists(l.Revocations) // A new ledger has none.
	t.signed = t.signed.with(lists...)
	t.known = t.signed
	return t
}

// A certificate is stored as PEM.
type certificate struct{ *x509.Certificate }

func (c certificate) MarshalText() ([]byte, error) { return encodePEM("CERTIFICATE", c.Raw), nil }

func (c *certificate) UnmarshalText(text []byte) (err error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return errors.New("a certificate is no PEM")
	}
	c.Certificate, err = x509.ParseCertificate(block.Bytes)
	return err
}

// sound reports whether a ledger that was read has all that its methods rely on.
func (l *ledger) sound() bool {
	whole := func(p pair) bool { return p.Cert.Certificate != nil && len(p.Seed) == ed25519.SeedSize }
	for _, m := range l.Members {
		if m == nil || !whole(m.pair) {
			return false
		}
	}
	return l.Members != nil && len(l.FleetKey) == fleetKeySize && len(l.Tokens) > 0 && len(l.Signers) > 0 &&
		!slices.ContainsFunc(l.Signers, func(p pair) bool { return !whole(p) }) && len(l.trust().signed.lists) > 0
}
