package identity

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/durable"
	"github.com/vipeer-cdn/vipeer/internal/version"
)

// An Authority is a fleet's ledger, locked against other commands. Each change is one
// atomic write of the ledger, after which the folders are brought in line with it. So a
// command that is interrupted has either done nothing, or is completed by `init`.
type Authority struct {
	ledger
	state string
	names []string // Those whose folders are written.
	lock  *os.File
	read  []byte // The ledger's text on disk.
}

// ErrNoAuthority says that a state folder is not the one in which a fleet's keys were made.
var ErrNoAuthority = errors.New("the fleet's authority is not here")

// Open returns the authority under state, for a fleet that has the named nodes.
func Open(state string, nodes []string) (*Authority, error) {
	if path := filepath.Join(state, AuthorityDir, ledgerFile); !exists(path) {
		return nil, fmt.Errorf("%w: there is no %s; run this where `vipeer init` first ran, or restore that folder from its backup", ErrNoAuthority, path)
	}
	return open(state, nodes)
}

func open(state string, nodes []string) (_ *Authority, err error) {
	a := &Authority{state: state, names: slices.Clone(nodes)}
	if a.lock, err = os.Open(filepath.Join(state, AuthorityDir)); err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(a.lock.Fd()), syscall.LOCK_EX); err == nil {
		err = a.load()
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close lets other commands at the ledger.
func (a *Authority) Close() { _ = a.lock.Close() }

func (a *Authority) path() string { return filepath.Join(a.state, AuthorityDir, ledgerFile) }

func (a *Authority) load() (err error) {
	if a.read, err = os.ReadFile(a.path()); errors.Is(err, fs.ErrNotExist) {
		return a.found()
	} else if err != nil {
		return err
	}
	var head struct{ Format int }
	if json.Unmarshal(a.read, &head) == nil && head.Format > 0 && head.Format != Format {
		return version.Check(a.path(), head.Format, Format)
	} else if json.Unmarshal(a.read, &a.ledger) != nil || !a.sound() {
		return fmt.Errorf("%s is damaged; restore it from its backup", a.path())
	}
	if a.Members[Cluster] != nil {
		a.names = append(a.names, Cluster)
	}
	for _, name := range a.names {
		if held, _ := os.ReadFile(filepath.Join(a.state, name, fleetKeyFile)); len(held) == len(a.fleetKeyText()) && !bytes.Equal(held, a.fleetKeyText()) {
			return fmt.Errorf("%s has the keys of another fleet than %s; move one of them away", filepath.Join(a.state, name), a.path())
		}
	}
	return nil
}

// found starts the ledger of a new fleet.
func (a *Authority) found() error {
	sum, err := provideToken(TokenPath(a.state))
	a.ledger = ledger{Format: Format, FleetKey: random(fleetKeySize), Members: map[string]*member{}}
	a.Tokens = []token{{sum, a.stamp(time.Now())}}
	if err = errors.Join(err, a.addSigner(time.Now())); err != nil {
		return err
	}
	return a.signRevocations(nil, time.Now())
}

// Issue makes keys under state for the nodes that have never had any, and the authority
// and the admin token if the fleet is new. It writes every node's folder as it should
// be, and returns the nodes that it made keys for.
func Issue(state string, nodes []string) (issued []string, err error) {
	keyed := func(name string) bool { return exists(filepath.Join(state, name, authorityCert)) }
	a, err := Open(state, nodes)
	switch {
	case !errors.Is(err, ErrNoAuthority):
	case !slices.ContainsFunc(nodes, func(name string) bool { return !keyed(name) }):
		return nil, nil
	case slices.ContainsFunc(nodes, keyed) || keyed(AuthorityDir): // A second authority would make keys that the fleet refuses.
	default:
		if err = os.MkdirAll(filepath.Join(state, AuthorityDir), 0o700); err == nil {
			a, err = open(state, nodes)
		}
	}
	if err != nil {
		return nil, err
	}
	defer a.Close()
	if _, err := a.learn(a.listsInFolders(), time.Now()); err != nil {
		return nil, err
	}
	return a.provide(DefaultValidity)
}

// provide issues what is lacking, and commits.
func (a *Authority) provide(validity time.Duration) (issued []string, _ error) {
	for _, name := range a.names {
		if a.lacks(name, time.Now()) {
			if err := a.issue(name, validity, time.Now()); err != nil {
				return nil, err
			}
			issued = append(issued, name)
		}
	}
	return issued, a.commit()
}

// IssueCluster makes the keys that the servers of an outside NATS cluster share,
// unless there are some that are good for all their hosts.
func (a *Authority) IssueCluster(hosts []string) error {
	if a.Members[Cluster] == nil {
		a.names = append(a.names, Cluster)
	}
	m := a.member(Cluster)
	if !slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(m.Hosts, host) }) {
		return nil
	}
	m.Hosts = hosts
	return a.Renew([]string{Cluster}, DefaultValidity)
}

func (a *Authority) commit() error {
	text, err := json.MarshalIndent(a.ledger, "", " ")
	if err == nil && !bytes.Equal(text, a.read) {
		err = durable.Replace(a.path(), text)
	}
	if err != nil {
		return err
	}
	a.read = text
	return a.writeFolders()
}

func (a *Authority) fleetKeyText() []byte { return fmt.Appendf(nil, "%x\n", a.FleetKey) }

func (a *Authority) writeFolders() (err error) {
	put := func(folder, file string, text []byte) {
		if err == nil {
			err = Put(filepath.Join(a.state, folder, file), text)
		}
	}
	var authorities []byte
	for _, signer := range a.Signers {
		authorities = append(authorities, encodePEM("CERTIFICATE", signer.Cert.Raw)...)
	}
	revocations := encodePEM("X509 CRL", a.Revocations)
	put(AuthorityDir, authorityCert, authorities)
	put(AuthorityDir, revokedFile, revocations)
	for _, name := range a.names {
		m := a.Members[name]
		if m == nil || m.Revoked {
			continue
		}
		chain := encodePEM("CERTIFICATE", m.Cert.Raw)
		if a.Bridge != nil {
			chain = append(chain, encodePEM("CERTIFICATE", a.Bridge)...)
		}
		key, _ := x509.MarshalPKCS8PrivateKey(m.key()) // It knows Ed25519.
		put(name, authorityCert, authorities)
		if name != Cluster {
			put(name, formatFile, fmt.Appendf(nil, formatLine, Format))
			put(name, revokedFile, revocations)
			put(name, tokenSumFile, tokensText(a.Tokens))
			put(name, fleetKeyFile, a.fleetKeyText())
		}
		put(name, nodeKey, encodePEM("PRIVATE KEY", key))
		put(name, nodeCert, chain)
	}
	if err != nil {
		return fmt.Errorf("%w; mend that, and `vipeer init` writes the rest", err)
	}
	return nil
}
