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

// A token is what the ledger and the nodes have of one. In a node's folder, it is a line: SUM MADE.
type token struct {
	Sum  string `json:"sum"`
	Made Stamp  `json:"made"`
}

func tokensText(tokens []token) (text []byte) {
	for _, t := range tokens {
		text = fmt.Appendf(text, "%s %d\n", t.Sum, t.Made)
	}
	return text
}

func parseTokens(text string) (tokens []token, _ error) {
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		var t token
		if _, err := fmt.Sscan(line, &t.Sum, &t.Made); err != nil {
			return nil, fmt.Errorf("%s is damaged", tokenSumFile)
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

// isIn reports whether a file holds the token.
func (t token) isIn(path string) bool {
	text, err := os.ReadFile(path)
	return err == nil && tokenSum(string(text)) == t.Sum
}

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

// TokenMade returns when a token was made, or 0 if it is not one that the ledger accepts.
func (a *Authority) TokenMade(text string) Stamp {
	for _, t := range a.Tokens {
		if t.Sum == tokenSum(text) {
			return t.Made
		}
	}
	return 0
}

// NextTokenLost reports whether a rotation is under way to a token that is in neither of its files.
func (a *Authority) NextTokenLost() bool {
	return a.Rotation().Token && !a.Tokens[1].isIn(NextTokenPath(a.state)) && !a.Tokens[1].isIn(TokenPath(a.state))
}

// Admits reports whether a token is the fleet's admin token, or during a rotation one of the two.
func (c *Credentials) Admits(token string) bool {
	sum, matches := []byte(tokenSum(token)), 0
	for _, held := range c.keys().tokens {
		matches |= subtle.ConstantTimeCompare(sum, []byte(held.Sum))
	}
	return matches == 1
}
