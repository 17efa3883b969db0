//go:build linux

package main

import (
	"crypto/tls"
	"fmt"
)

const httpsCipher = "TLS_AES_128_GCM_SHA256"

func httpsServers() []cacheServer {
	return []cacheServer{httpsVipeer(), httpsNginx("16k"), httpsNginx("64k")}
}

func httpsContests(o options) ([]contest, error) {
	var contests []contest
	for _, protocol := range []struct {
		name      string
		generator generator
		target    float64
	}{{"HTTP/1.1", wrkGenerator, 1}, {"HTTP/2", h2loadGenerator, 0}} {
		for _, size := range []byteSize{64 * kib, mib} {
			h := hitCase{
				name:      fmt.Sprintf("%s over %s", size, protocol.name),
				size:      size,
				duration:  o.duration,
				generator: protocol.generator,
				target:    protocol.target,
			}
			contests = append(contests, h.contest(httpsServers(), h.judgeCPU))
		}
	}
	return contests, nil
}

// prepareHTTPS writes the server's certificate and returns a configuration for
// its client. Like wrk, that client offers every cipher, so it sees which the
// server prefers.
func prepareHTTPS(r *rig) (*tls.Config, error) {
	if err := writeCertificate(r); err != nil {
		return nil, err
	}
	config, err := loadCertificate(r.home)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{"http/1.1"}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if cipher := tls.CipherSuiteName(state.CipherSuite); cipher != httpsCipher {
			return fmt.Errorf("the server chose %s, want %s", cipher, httpsCipher)
		}
		return nil
	}
	return config, nil
}
