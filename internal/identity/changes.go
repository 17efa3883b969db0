package identity

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Member is what the ledger says of a node, or of the Cluster.
type Member struct {
	Name    string
	Revoked bool
	Expiry  Expiry
	Held    Held // What its folder has.
	// RevokedUpTo is the stamp that a certificate of the name must be newer than.
	RevokedUpTo Stamp
}

// Roll returns the nodes that Open was given and that have had keys, and the Cluster if there is one.
func (a *Authority) Roll() (all []Member) {
	t := a.trust()
	for _, name := range a.names {
		if m := a.Members[name]; m != nil {
			all = append(all, Member{name, m.Revoked, ExpiryOf(NodeKind, m.Cert.Certificate), held(m.Cert.Certificate, t, a.Tokens), t.signed.upTo[sumOf(name)]})
		}
	}
	return all
}

// Departed returns the names that have valid keys, but are no longer among the fleet's nodes.
func (a *Authority) Departed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.Members)), func(name string) bool {
		m := a.Members[name]
		return m.Revoked || slices.Contains(a.names, name) || a.trust().verify([]*x509.Certificate{m.Cert.Certificate}, "") != nil
	})
}

// Users returns the names that an outside NATS cluster should let in.
func (a *Authority) Users() (users []string) {
	for _, name := range slices.Sorted(maps.Keys(a.Members)) {
		if m := a.Members[name]; !m.Revoked && name != Cluster {
			users = append(users, m.user(name))
		}
	}
	return users
}

// Expiries returns those of the authorities, the older first.
func (a *Authority) Expiries() (all []Expiry) {
	for _, signer := range a.Signers {
		all = append(all, ExpiryOf(AuthorityKind, signer.Cert.Certificate))
	}
	return all
}

// Renew gives names new keys. One that was revoked is let in again with those alone.
func (a *Authority) Renew(names []string, validity time.Duration) error {
	for _, name := range names {
		if !slices.Contains(a.names, name) {
			return fmt.Errorf("the fleet has no node %q; it has %s", name, strings.Join(a.names, ", "))
		} else if err := a.issue(name, validity, time.Now()); err != nil {
			return err
		}
	}
	return a.commit()
}

// Revoke takes back every certificate that a name has had, also those that the ledger
// has lost, and returns the list to tell the nodes.
func (a *Authority) Revoke(name string) (list []byte, _ error) {
	m, now := a.Members[name], time.Now()
	if name == Cluster {
		return nil, errors.New("NATS servers read no revocations; to shut out the cluster's key, run `vipeer keys rotate authority`")
	} else if m == nil {
		return nil, fmt.Errorf("no node %q has ever had keys; `vipeer keys status` lists those that have", name)
	}
	if err := a.signRevocations(map[nameSum]Stamp{sumOf(name): a.stamp(now)}, now); err != nil {
		return nil, err
	}
	return a.Revocations, a.commit()
}

// Learn takes back into the ledger the revocations that nodes have handed over, or
// that the folders here hold. It reports whether the ledger had lost any.
func (a *Authority) Learn(heard ...[]byte) (lost bool, err error) {
	lists := a.listsInFolders()
	for _, ders := range heard {
		parsed, _ := parseLists(ders) // One node's nonsense must not hold up a command.
		lists = append(lists, parsed...)
	}
	if lost, err = a.learn(lists, time.Now()); !lost || err != nil {
		return false, err
	}
	return true, a.commit()
}

func (a *Authority) listsInFolders() (all []*x509.RevocationList) {
	for _, folder := range append([]string{AuthorityDir}, a.names...) {
		for _, file := range []string{revokedFile, heardFile} {
			lists, _ := readLists(filepath.Join(a.state, folder, file)) // Few folders have both.
			all = append(all, lists...)
		}
	}
	return all
}

// A Rotation says what is being replaced.
type Rotation struct {
	Authority bool `json:"authority"`
	Token     bool `json:"token"`
}

// Rotation returns the one that is under way, which is zero if none is.
func (a *Authority) Rotation() Rotation { return Rotation{len(a.Signers) > 1, len(a.Tokens) > 1} }

// Rotate begins an overlap, in which both the old and the new are accepted. With the
// authority, every node gets new keys of that validity. A new token that is lost gives way to another.
func (a *Authority) Rotate(what Rotation, validity time.Duration) error {
	if under := a.Rotation(); what.Authority && under.Authority || what.Token && under.Token && !a.NextTokenLost() {
		return errors.New("that rotation is under way, and a second could cut the fleet in two; `vipeer keys status` says what it still needs")
	}
	if what.Token {
		sum, err := provideToken(NextTokenPath(a.state))
		if err != nil {
			return err
		} else if sum == a.Tokens[0].Sum {
			return fmt.Errorf("%s holds the present token; remove it, and a new one is made", NextTokenPath(a.state))
		}
		a.Tokens = []token{a.Tokens[0], {sum, a.stamp(time.Now())}}
	}
	if what.Authority {
		if err := a.addSigner(time.Now()); err != nil {
			return err
		}
	}
	_, err := a.provide(validity)
	return err
}

// Finish ends the overlap. A node that still has the keys from before it is then cut off.
func (a *Authority) Finish() error {
	under := a.Rotation()
	if a.NextTokenLost() {
		return fmt.Errorf("nothing was changed: the new token is not in %s, and finishing would lock you out; put it back, or make another with `vipeer keys rotate token`", NextTokenPath(a.state))
	}
	if under.Token {
		// Before the ledger: either token works meanwhile, and Finish can be run again.
		if next := NextTokenPath(a.state); a.Tokens[1].isIn(next) {
			if err := os.Rename(next, TokenPath(a.state)); err != nil {
				return err
			}
		}
		a.Tokens = a.Tokens[1:]
	}
	if under.Authority {
		a.Signers, a.Bridge = a.Signers[1:], nil
		if err := a.signRevocations(nil, time.Now()); err != nil {
			return err
		}
	}
	return a.commit()
}
