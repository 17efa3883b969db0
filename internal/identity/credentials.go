package identity

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vipeer-cdn/vipeer/internal/durable"
	"github.com/vipeer-cdn/vipeer/internal/version"
)

// ErrNoKeys says that `init` has not been run for a node.
var ErrNoKeys = errors.New("no keys")

// Credentials are one node's keys. The zero Credentials have none, and fail every handshake.
type Credentials struct {
	current atomic.Pointer[keys]

	mu      sync.Mutex // Held while current is replaced.
	changed chan struct{}
	unsaved bool // A list is in force that is not on disk.
}

// keys never change once they are in force.
type keys struct {
	trust
	dir      string
	own      tls.Certificate
	tokens   []token
	fleetKey []byte
}

var noKeys = &keys{}

// hostName is the name in a node's certificate. It is never looked up.
func hostName(node string) string { return node + ".vipeer.internal" }

// Load reads a node's keys from its folder under state, and checks them as its
// neighbours will. Revoked keys load, and Err says so.
func Load(state, node string) (*Credentials, error) {
	dir := filepath.Join(state, node)
	if !exists(filepath.Join(dir, nodeCert)) {
		return nil, fmt.Errorf("node %s has %w in %s; run `vipeer init` on the fleet file, and copy that folder here if it was made elsewhere", node, ErrNoKeys, dir)
	}
	k, err := readKeys(dir)
	if _, other := errors.AsType[*version.MismatchError](err); other {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("reading the keys in %s: %w; run `vipeer init` where the authority is, and copy the whole folder again", dir, err)
	}
	chain, err := parseCertificates(k.own.Certificate...)
	if err == nil {
		err = k.verify(chain, hostName(node))
	}
	if err != nil {
		return nil, fmt.Errorf("the keys in %s are not valid for node %s: %w; run `vipeer keys renew %[2]s` where the authority is, and copy its folder here", dir, node, err)
	}
	c := &Credentials{}
	c.current.Store(k)
	return c, nil
}

func readKeys(dir string) (k *keys, err error) {
	text := map[string]string{}
	for _, file := range []string{formatFile, tokenSumFile, fleetKeyFile} {
		held, failure := os.ReadFile(filepath.Join(dir, file))
		text[file], err = string(held), errors.Join(err, failure)
	}
	var format int
	if _, failure := fmt.Sscanf(text[formatFile], formatLine, &format); failure == nil && format != Format {
		return nil, version.Check("the key folder "+dir, format, Format)
	} else if err != nil {
		return nil, err
	}
	k = &keys{dir: dir}
	if k.tokens, err = parseTokens(text[tokenSumFile]); err != nil {
		return nil, err
	}
	if k.fleetKey, err = hex.DecodeString(strings.TrimSpace(text[fleetKeyFile])); err != nil || len(k.fleetKey) != fleetKeySize {
		return nil, fmt.Errorf("%s is damaged", fleetKeyFile)
	}
	if k.own, err = tls.LoadX509KeyPair(filepath.Join(dir, nodeCert), filepath.Join(dir, nodeKey)); err != nil {
		return nil, err
	} else if _, ok := k.own.PrivateKey.(ed25519.PrivateKey); !ok {
		return nil, fmt.Errorf("%s is no Ed25519 key", nodeKey)
	}
	if k.trust, err = readTrust(dir); err == nil && !exists(filepath.Join(dir, revokedFile)) {
		err = fmt.Errorf("%s is missing", revokedFile)
	}
	return k, err
}

func (c *Credentials) keys() *keys {
	if k := c.current.Load(); k != nil {
		return k
	}
	return noKeys
}

// Present reports whether there are keys.
func (c *Credentials) Present() bool { return c.keys() != noKeys }

// Err returns an error if this node's own certificate is revoked.
func (c *Credentials) Err() error {
	if k := c.keys(); k != noKeys && k.revokes(k.own.Leaf) {
		return fmt.Errorf("this node's certificate is %w; `vipeer keys renew %s` makes it new keys", ErrRevoked, k.own.Leaf.Subject.CommonName)
	}
	return nil
}

// Replace puts other keys in force. Revocations that were heard meanwhile stay.
func (c *Credentials) Replace(other *Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !other.Present() {
		return
	}
	next := *other.keys()
	next.trust = next.recalling(c.keys().known.lists)
	c.put(&next)
	c.remember()
}

func (c *Credentials) put(k *keys) {
	if c.current.Store(k); c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// Changed returns a channel that is closed when the keys or the revocations next change.
func (c *Credentials) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

// Revocations returns the lists that this node knows, one after the other and as the
// authority signed them, and a number that grows with what they revoke.
func (c *Credentials) Revocations() (lists []byte, weight uint64) {
	signed := c.keys().signed
	for _, list := range signed.raw() {
		if len(lists)+len(list) <= 2*mostListBytes {
			lists = append(lists, list...)
		}
	}
	return lists, signed.weight()
}

// Adopt adds lists of revocations to those in force and on disk, if the authority has
// signed them. None takes anything away, so it does not matter who brings them, or when.
func (c *Credentials) Adopt(ders []byte) error {
	lists, err := parseLists(ders)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.keys()
	if next.trust, err = next.with(lists); next.signed.weight() > c.keys().signed.weight() {
		c.unsaved = true
		c.put(&next)
	}
	if c.unsaved {
		if err := c.saveHeard(); err != nil {
			return fmt.Errorf("the revocation is in force, but after a restart this node would have to hear of it again: %w", err)
		}
	}
	c.unsaved = false
	return err
}

func (c *Credentials) saveHeard() error {
	k := c.keys()
	if len(k.known.upTo) == 0 {
		return nil
	}
	return durable.Replace(filepath.Join(k.dir, heardFile), encodePEM("X509 CRL", k.known.raw()...))
}

// FleetKey returns a secret that all nodes share, and that no rotation changes.
func (c *Credentials) FleetKey() []byte { return c.keys().fleetKey }

// Secret derives a key that only this node knows, and that survives restarts. It
// is nil without keys.
func (c *Credentials) Secret(purpose string) *[32]byte {
	if !c.Present() {
		return nil
	}
	key, _ := hkdf.Key(sha256.New, c.keys().own.PrivateKey.(ed25519.PrivateKey).Seed(), nil, purpose, 32) // Fails only for a wrong length.
	return (*[32]byte)(key)
}

// Expiries returns when the node's certificate and the authorities that it trusts end.
func (c *Credentials) Expiries() (all []Expiry) {
	k := c.keys()
	if k != noKeys {
		all = append(all, ExpiryOf(NodeKind, k.own.Leaf))
	}
	for _, authority := range k.authorities {
		all = append(all, ExpiryOf(AuthorityKind, authority))
	}
	return all
}

// Held says which keys are in force.
func (c *Credentials) Held() Held {
	k := c.keys()
	if k == noKeys {
		return Held{}
	}
	return held(k.own.Leaf, k.trust, k.tokens)
}

// Held tells one node's keys from others, and gives nothing away.
type Held struct {
	Certificate string `json:"certificate"`
	Issuer      string `json:"issuer"`
	// Trust stands for the authorities and the tokens that are accepted.
	Trust       string `json:"trust"`
	Revocations uint64 `json:"revocations"` // Their weight.
	Ages        Ages   `json:"ages"`
}

// Fingerprint tells certificates apart.
func Fingerprint(cert *x509.Certificate) string { return fmt.Sprintf("%.12x", sha256.Sum256(cert.Raw)) }

func held(own *x509.Certificate, t trust, tokens []token) Held {
	accepted := sha256.New()
	for _, authority := range t.authorities {
		accepted.Write(authority.Raw)
	}
	accepted.Write(tokensText(tokens))
	ages := Ages{stampOf(own), Span{stampOf(t.authorities[0]), stampOf(t.authorities[len(t.authorities)-1])}, Span{tokens[0].Made, tokens[len(tokens)-1].Made}}
	return Held{Fingerprint(own), own.Issuer.CommonName, fmt.Sprintf("%.6x", accepted.Sum(nil)), t.signed.weight(), ages}
}
