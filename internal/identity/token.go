package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/durable"
)

// TokenPath returns where a fleet's admin token is. The ledger and the nodes have
// only its hash, so the file can be moved to a safer place.
func TokenPath(state string) string { return filepath.Join(state, AuthorityDir, "admin.token") }

// NextTokenPath returns where the new token is during a rotation.
func NextTokenPath(state string) string { return TokenPath(state) + ".next" }

func tokenSum(token string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSpace(token))))
}

// provideToken returns the hash of the token in a file, which it makes if there is none.
func provideToken(path string) (sum string, _ error) {
	const shortest = 16
	token, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token = []byte(rand.Text() + "\n")
		err = durable.Replace(path, token)
	} else if err == nil && len(strings.TrimSpace(string(token))) < shortest {
		err = fmt.Errorf("%s holds fewer than %d characters; remove it, and a new token is made", path, shortest)
	}
	return tokenSum(string(token)), err
}

// Admits reports whether a token is the fleet's admin token, or during a rotation one of the two.
func (c *Credentials) Admits(token string) bool {
	sum, matches := []byte(tokenSum(token)), 0
	for _, held := range c.keys().tokenSums {
		matches |= subtle.ConstantTimeCompare(sum, []byte(held))
	}
	return matches == 1
}
