package pop

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

const defaultConnectTimeout = 3 * time.Second

// A client is the connections and the credentials of a service, as they were at
// the last start or reload.
type client struct {
	transport *http.Transport
	elsewhere *http.Transport // For redirects, whose hosts are not origin_host.
	ownFields http.Header     // The service's origin_headers, revealed.
	bucket    *bucket         // Nil unless the origins speak S3.
}

func newClient(f *fleet.Fleet, s fleet.Service) (c client, err error) {
	own, others := &tls.Config{ServerName: (&url.URL{Host: s.OriginHost}).Hostname()}, &tls.Config{}
	if s.OriginCA != "" {
		if own.RootCAs, others.RootCAs, err = readAuthorities(f.Resolve(s.OriginCA)); err != nil {
			return c, fmt.Errorf("origin_ca: %w", err)
		}
	}
	c.transport, c.elsewhere, c.ownFields = newTransport(s, own), newTransport(s, others), http.Header{}
	for name, secret := range s.OriginHeaders {
		value, err := revealField(f, "origin_headers: "+name, secret)
		if err != nil {
			return c, err
		}
		c.ownFields.Set(name, value)
	}
	if s.S3 != nil {
		c.bucket, err = newBucket(f, *s.S3)
	}
	return c, err
}

// readAuthorities returns those of a file: alone, and together with the system's.
func readAuthorities(file string) (alone, all *x509.CertPool, err error) {
	roots, err := os.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	if all, err = x509.SystemCertPool(); err != nil {
		all = x509.NewCertPool()
	}
	if alone = x509.NewCertPool(); !alone.AppendCertsFromPEM(roots) || !all.AppendCertsFromPEM(roots) {
		return nil, nil, fmt.Errorf("%s holds no certificate in PEM", file)
	}
	return alone, all, nil
}

// revealField returns a secret that must fit into a header field.
func revealField(f *fleet.Fleet, key string, secret fleet.Secret) (string, error) {
	value, err := f.Reveal(secret)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	} else if !httpguts.ValidHeaderFieldValue(value) {
		return "", fmt.Errorf("%s: the secret holds a line break or a control character; give it one line with nothing else", key)
	}
	return value, nil
}

// newTransport returns a bare Transport, which follows no redirect and heeds no
// proxy variable, so only what is configured is ever contacted.
func newTransport(s fleet.Service, secure *tls.Config) *http.Transport {
	connect := cmp.Or(time.Duration(s.ConnectTimeout), defaultConnectTimeout)
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: connect}).DialContext, TLSClientConfig: secure, TLSHandshakeTimeout: 2 * connect,
		DisableCompression: true, MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: ccn.MaxHeaderSize * 3 / 4, // Leaves room for what we add.
	}
}

func (c *client) closeIdle() {
	c.transport.CloseIdleConnections()
	c.elsewhere.CloseIdleConnections()
}
