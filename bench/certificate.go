//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"time"
)

const (
	certificateFile = "identity.pem"
	certificateName = "localhost"
)

// writeCertificate puts a self-signed certificate and its key in the rig's directory.
func writeCertificate(r *rig) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{certificateName}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return r.writeFile(certificateFile,
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))+
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})))
}

// loadCertificate returns a configuration that suits either end: it presents
// the certificate in dir, and trusts no other.
func loadCertificate(dir string) (*tls.Config, error) {
	path := filepath.Join(dir, certificateFile)
	identity, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(identity.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{identity},
		RootCAs:      trusted,
		ServerName:   certificateName,
		MinVersion:   tls.VersionTLS13,
		NextProtos:   []string{bareCommand},
	}, nil
}
