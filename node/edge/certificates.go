package edge

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// Certificates are those by which players know a node. They follow their files.
type Certificates struct {
	files   []fleet.Certificate
	texts   [][]byte // As last read, whether or not they were any good.
	current atomic.Pointer[[]tls.Certificate]
}

// LoadCertificates reads a node's certificates. It returns nil for a node that has none.
func LoadCertificates(f *fleet.Fleet, n *fleet.Node) (*Certificates, error) {
	if len(n.Certificates) == 0 {
		return nil, nil
	}
	c := &Certificates{}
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
	}
	c.current.Store(&all)
	return true, nil
}

// config picks the first certificate that suits the player, or else the first.
func (c *Certificates) config(protocols ...string) *tls.Config {
	return &tls.Config{
		NextProtos: protocols, DynamicRecordSizingDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			all := *c.current.Load()
			for i := range all {
				if len(all) == 1 || hello.SupportsCertificate(&all[i]) == nil {
					return &all[i], nil
				}
			}
			return &all[0], nil
		},
	}
}
