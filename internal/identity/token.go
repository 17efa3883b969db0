package identity

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/durable"
)

// The admin token lies beside the authority. A node has only its hash.
const (
	tokenFile    = "admin.token"
	tokenSumFile = "admin.sha256"
)

// TokenPath returns where a fleet's admin token is.
func TokenPath(state string) string { return filepath.Join(state, AuthorityDir, tokenFile) }

func tokenSum(token string) []byte {
	return fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(strings.TrimSpace(token))))
}

// issueToken makes the token if there is none, and gives its hash to the nodes.
func issueToken(state string, nodes []string) error {
	token, err := os.ReadFile(TokenPath(state))
	if errors.Is(err, fs.ErrNotExist) {
		token = []byte(rand.Text() + "\n")
		err = durable.Replace(TokenPath(state), token)
	} else if err == nil && len(bytes.TrimSpace(token)) < 16 {
		err = fmt.Errorf("%s holds fewer than 16 characters; remove it, and init makes a new token", TokenPath(state))
	}
	for _, name := range nodes {
		dir := filepath.Join(state, name)
		if held, _ := readTokenSum(dir); err == nil && !bytes.Equal(held, tokenSum(string(token))) {
			err = durable.Replace(filepath.Join(dir, tokenSumFile), tokenSum(string(token)))
		}
	}
	return err
}

func readTokenSum(dir string) ([]byte, error) {
	sum, err := os.ReadFile(filepath.Join(dir, tokenSumFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return append(bytes.TrimSpace(sum), '\n'), err
}

// Admits reports whether a token is the fleet's admin token.
func (c *Credentials) Admits(token string) bool {
	return subtle.ConstantTimeCompare(tokenSum(token), c.keys().tokenSum) == 1
}

// FleetKey returns a secret that all nodes share, until the admin token changes.
func (c *Credentials) FleetKey() []byte {
	if sum := c.keys().tokenSum; sum != nil {
		return sum
	} else if own := c.Secret("fleet key"); own != nil {
		return own[:]
	}
	return nil
}

// Trusting returns the TLS settings that accept any node of the fleet whose state,
// or any part of it, is in a folder. They are nil if there is none.
func Trusting(state string, nodes []string) *tls.Config {
	for _, folder := range append([]string{AuthorityDir}, nodes...) {
		if authority, err := readAuthority(filepath.Join(state, folder)); err == nil {
			return &tls.Config{
				MinVersion:         tls.VersionTLS13,
				InsecureSkipVerify: true, // Only the name: every machine's node may have the same loopback address.
				VerifyConnection: func(state tls.ConnectionState) error {
					_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: authority})
					return err
				},
			}
		}
	}
	return nil
}
