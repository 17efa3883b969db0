package identity

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A Stamp orders all that an authority makes. It is the time in Unix microseconds, so
// that what a restored ledger makes is newer than what it has lost.
type Stamp uint64

func (l *ledger) stamp(now time.Time) Stamp {
	l.Stamp = max(l.Stamp+1, Stamp(now.UnixMicro()))
	return l.Stamp
}

// A Span is the oldest and the newest that are accepted, which differ during a rotation.
type Span struct {
	Oldest Stamp `json:"oldest"`
	Newest Stamp `json:"newest"`
}

// Before reports whether s accepts what other has retired, or lacks other's newest.
func (s Span) Before(other Span) bool { return s.Oldest < other.Oldest || s.Newest < other.Newest }

// Ages say when the parts of a folder were made. They are judged apart, lest a
// new certificate from a restored ledger bring a retired token back with it.
type Ages struct {
	Certificate Stamp `json:"certificate"`
	Authorities Span  `json:"authorities"`
	Tokens      Span  `json:"tokens"`
}

// A StaleError says that a folder's keys would be a step back. It gives nothing away.
type StaleError struct{ fault string }

func (e *StaleError) Error() string {
	return e.fault + "; copy the node's newest folder here, and if that is this one, follow `vipeer keys status` where the authority is"
}

// follow returns a StaleError unless a is in no part older than what has been in use.
func (a Ages) follow(used Ages) error {
	switch {
	case a.Authorities.Before(used.Authorities):
		return &StaleError{"the folder's authority is older than the one that has been in use"}
	case a.Tokens.Before(used.Tokens):
		return &StaleError{"the folder's admin token is older than the one that has been in use"}
	case a.Certificate < used.Certificate:
		return &StaleError{"the folder's certificate is older than the one in use"}
	}
	return nil
}

// MayFollow returns a StaleError if keys that were just loaded are revoked, or older than those in use.
func (c *Credentials) MayFollow(used *Credentials) error {
	k := c.keys()
	if k == noKeys {
		return nil
	} else if k.revokes(k.own.Leaf) || used.keys().revokes(k.own.Leaf) {
		return &StaleError{"the folder's certificate is revoked, and `vipeer keys renew " + k.own.Leaf.Subject.CommonName + "` makes another"}
	}
	return c.Held().Ages.follow(used.Held().Ages)
}

// Resume is MayFollow for a node that starts, by what it has noted in its folder. An older
// certificate is no reason to stay down, and a revoked node starts in order to say so.
func (c *Credentials) Resume() error {
	var used Ages
	path := filepath.Join(c.keys().dir, usedFile)
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &used) == nil {
		used.Certificate = 0
		if err := c.Held().Ages.follow(used); err != nil {
			return fmt.Errorf("%w; to go back on purpose, remove %s", err, path)
		}
	}
	c.Remember()
	return nil
}

// Remember notes in the node's folder what copying an older one over it must not undo.
// A folder that the node cannot write to is no reason to refuse its keys.
func (c *Credentials) Remember() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Present() {
		c.remember()
	}
}

func (c *Credentials) remember() {
	text, _ := json.Marshal(c.Held().Ages) // It is only numbers.
	_ = Put(filepath.Join(c.keys().dir, usedFile), text)
	c.unsaved = c.saveHeard() != nil
}
