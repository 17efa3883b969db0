package identity

import (
	"crypto/x509"
	"fmt"
	"time"
)

// A Kind is what a certificate is for.
type Kind string

// The kinds of certificate.
const (
	NodeKind      Kind = "node"
	AuthorityKind Kind = "authority"
	HTTPSKind     Kind = "https"
)

const day = 24 * time.Hour

// An Expiry is the end of a certificate.
type Expiry struct {
	Kind Kind      `json:"kind"`
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// ExpiryOf returns that of one of the fleet's certificates.
func ExpiryOf(kind Kind, cert *x509.Certificate) Expiry {
	return Expiry{kind, cert.Subject.CommonName, cert.NotAfter}
}

// Remark says what to do if the certificate ends soon, and is else "".
func (e Expiry) Remark(now time.Time) string {
	soon, what, fix := 60*day, "the certificate of "+e.Name, "run `vipeer keys renew`"
	switch e.Kind {
	case AuthorityKind:
		what, fix = "the authority", "run `vipeer keys rotate authority`"
	case HTTPSKind: // ACME clients commonly renew with 30 days left, which is no news.
		soon, what, fix = 14*day, "the HTTPS certificate "+e.Name, "replace the file"
	}
	if e.At.Sub(now) > soon {
		return ""
	}
	verb := map[bool]string{true: "expires", false: "expired"}[e.At.After(now)]
	return fmt.Sprintf("%s %s on %s: %s", what, verb, e.At.UTC().Format(time.DateOnly), fix)
}
