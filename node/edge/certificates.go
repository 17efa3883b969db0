package edge

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// Certificates are those by which players know a node. They follow their files.
type Certificates struct {
	files   []fleet.Certificate
	named   string   // The host to which trackers send players over HTTPS, if any.
	texts   [][]byte // As last read, whether or not they were any good.
	current atomic.Pointer[[]tls.Certificate]
}

// LoadCertificates reads a node's certificates. It returns nil for a node that has none.
func LoadCertificates(f *fleet.Fleet, n *fleet.Node) (*Certificates, error) {
	if len(n.Certificates) == 0 {
		return nil, nil
	}
	c := &Certificates{}
	if u, err := url.Parse(n.PlayerURL(true)); err == nil && u.Scheme == "https" && f.NamedInManifests(n) {
		c.named = u.Hostname()
	}
	for _, files := range n.Certificates {
		c.files = append(c.files, fleet.Certificate{Cert: f.Resolve(files.Cert), Key: f.Resolve(files.Key)})
	}
	_, err := c.reload()
	return c, err
}

// reload takes the files into use if they have changed and are all good.
func (c *Certificates) reload() (changed bool, err error) {
	var texts [][]byte
	for _, files := range c.files {
		cert, certErr := os.ReadFile(files.Cert)
		key, keyErr := os.ReadFile(files.Key)
		texts, err = append(texts, cert, key), errors.Join(err, certErr, keyErr)
	}
	if slices.EqualFunc(texts, c.texts, bytes.Equal) {
		return false, nil
	}
	if c.texts = texts; err != nil {
		return false, err
	}
	all := make([]tls.Certificate, len(c.files))
	for i, files := range c.files {
		if all[i], err = tls.X509KeyPair(texts[2*i], texts[2*i+1]); err != nil {
			return false, fmt.Errorf("%s and %s: %w", files.Cert, files.Key, err)
		}
		// At the start there is nothing better, and the node's other work should go on.
		if end := all[i].Leaf.NotAfter; time.Now().After(end) && c.current.Load() != nil && !c.expired(i) {
			return false, fmt.Errorf("%s expired on %s", files.Cert, end.Format(time.DateOnly))
		}
	}
	c.current.Store(&all)
	return true, nil
}

func (c *Certificates) expired(i int) bool {
	return time.Now().After((*c.current.Load())[i].Leaf.NotAfter)
}

// warn logs what will make players refuse the node.
func (c *Certificates) warn(log *slog.Logger) {
	for i, files := range c.files {
		if c.expired(i) {
			log.Warn("a certificate has expired", "file", files.Cert)
		}
	}
	suits := func(cert tls.Certificate) bool { return cert.Leaf.VerifyHostname(c.named) == nil }
	if c.named != "" && !slices.ContainsFunc(*c.current.Load(), suits) {
		log.Warn("trackers send players to a host that no certificate is for; set the node's url", "host", c.named)
	}
}

// tlsConfig picks the first certificate that suits the player, or else the first.
func (s *Server) tlsConfig(protocols ...string) *tls.Config {
	return &tls.Config{
		NextProtos: protocols, DynamicRecordSizingDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			all := *s.certificates.Load().current.Load()
			for i := range all {
				if len(all) == 1 || hello.SupportsCertificate(&all[i]) == nil {
					return &all[i], nil
				}
			}
			return &all[0], nil
		},
	}
}
