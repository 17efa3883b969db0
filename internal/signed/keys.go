// Package signed makes and checks the tokens of signed URLs, after RFC 9246.
package signed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A Key checks tokens and, unless it is a public one, makes them.
type Key struct {
	ID           string
	method       jwt.SigningMethod
	signs, check any
}

// LoadKey reveals one of a service's keys.
func LoadKey(f *fleet.Fleet, s *fleet.Service, k fleet.SigningKey) (Key, error) {
	key := Key{ID: k.ID}
	secret, err := f.Reveal(k.Secret)
	if err == nil {
		err = key.parse(secret)
	}
	if err != nil {
		return key, fmt.Errorf("key %.40q of service %s: %w", k.ID, s.Name, err)
	}
	return key, nil
}

func (k *Key) parse(secret string) (err error) {
	const shortest = 32 // As RFC 7518 asks of HS256.
	block, _ := pem.Decode([]byte(secret))
	switch {
	case block == nil && strings.Contains(secret, "-----BEGIN"): // Taken for a secret, a public key would let anybody sign.
		return errors.New("its PEM is damaged; put it in a file, with its line breaks")
	case block == nil && (len(secret) < shortest || strings.HasPrefix(secret, "{") || strings.HasPrefix(secret, "ssh-")):
		return fmt.Errorf("give a key in PEM, or a secret of %d characters or more, as `openssl rand -hex 32` makes", shortest)
	case block == nil:
		k.method, k.signs, k.check = jwt.SigningMethodHS256, []byte(secret), []byte(secret)
		return nil
	case block.Type == "PUBLIC KEY":
		k.check, err = x509.ParsePKIXPublicKey(block.Bytes)
	default:
		k.signs, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if private, ok := k.signs.(crypto.Signer); ok && err == nil {
		k.check = private.Public()
	}
	switch public := k.check.(type) {
	case *ecdsa.PublicKey:
		k.method = map[int]jwt.SigningMethod{256: jwt.SigningMethodES256, 384: jwt.SigningMethodES384, 521: jwt.SigningMethodES512}[public.Params().BitSize]
	case *rsa.PublicKey:
		k.method = jwt.SigningMethodRS256
	case ed25519.PublicKey:
		k.method = jwt.SigningMethodEdDSA
	}
	if k.method == nil || err != nil {
		return errors.New("it is no PUBLIC KEY or PRIVATE KEY of ECDSA, RSA or Ed25519; `openssl pkey -pubout` converts one")
	}
	return nil
}

// A container that Sign writes has a path on any host between these.
const anyHost, anyRest, anyQuery = "regex:https?://[^/]+", ".*", `(\?.*)?`

// Sign returns a token for a service's path, as players name it, or for all below it if it is a folder.
func (k Key) Sign(service, path string, from, until time.Time) (string, error) {
	if k.signs == nil {
		return "", fmt.Errorf("key %.40q is a public one; sign where its private key is", k.ID)
	}
	claims := jwt.MapClaims{"aud": service, "exp": until.Unix(), "cdniuc": anyHost + regexp.QuoteMeta(path) + anyQuery}
	if strings.HasSuffix(path, "/") {
		claims["cdniuc"] = anyHost + regexp.QuoteMeta(path) + anyRest
	}
	if !from.IsZero() {
		claims["nbf"] = from.Unix()
	}
	token := jwt.NewWithClaims(k.method, claims)
	token.Header = map[string]any{"alg": k.method.Alg(), "kid": k.ID}
	return token.SignedString(k.signs)
}
