package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// The states of a holder's keys.
const (
	keysCurrent  = "current"
	keysOutdated = "outdated"
	keysUnknown  = "unknown" // It does not answer.
	keysRevoked  = "revoked"
)

// keysStatus holds the ledger against what is running.
type keysStatus struct {
	Done        string            `json:"done,omitempty"`
	Authorities []identity.Expiry `json:"authorities"`
	Rotating    identity.Rotation `json:"rotating"`
	Holders     []keyHolder       `json:"holders"`
	Next        []string          `json:"next"`
	// lost is the rotations that nodes have seen and the ledger has not.
	lost identity.Rotation
}

// A keyHolder is a node, or a server of an outside cluster.
type keyHolder struct {
	Name    string    `json:"name"`
	Folder  string    `json:"folder"`
	Expires time.Time `json:"expires"` // Its newest certificate.
	State   string    `json:"state"`
	server  bool
	reloads bool // `vipeer reload` would reach it.
	ahead   bool // It has a newer certificate than the ledger.
}

func (h keyHolder) lacking() bool { return h.State == keysOutdated || h.State == keysUnknown }

// lacking returns the holders that are not known to have their newest keys.
func (s *keysStatus) lacking() (names []string) {
	for _, h := range s.Holders {
		if h.lacking() {
			names = append(names, h.Name)
		}
	}
	return names
}

func (k *keyring) survey() *keysStatus {
	status := &keysStatus{Authorities: k.Expiries(), Rotating: k.Rotation()}
	reports, err := k.reports()
	if errors.Is(err, identity.ErrOldAuthority) { // Such nodes cannot be asked about the token.
		status.lost = identity.Rotation{Authority: true, Token: true}
	}
	admitted := k.admittedByAll(reports)
	for _, m := range k.Roll() {
		h := keyHolder{Name: m.Name, Folder: filepath.Join(k.state, m.Name), Expires: m.Expiry.At, State: keysUnknown}
		r := reports[m.Name]
		if r != nil && r.Keys.Certificate != "" {
			own, theirs := m.Held.Ages, r.Keys.Ages
			status.lost.Authority = status.lost.Authority || own.Authorities.Before(theirs.Authorities)
			status.lost.Token = status.lost.Token || own.Tokens.Before(theirs.Tokens)
			h.reloads, h.ahead = admitted && r.Control == "" && theirs.Certificate > m.RevokedUpTo, theirs.Certificate > max(own.Certificate, m.RevokedUpTo)
		}
		switch {
		case m.Name == identity.Cluster:
			for _, server := range k.servers() {
				h.Name, h.State, h.server = server, keysUnknown, true
				if shown, err := control.ShownBy(k.command.Context(), server); err == nil {
					h.State = stateOfKeys(identity.Fingerprint(shown) == m.Held.Certificate)
				}
				status.Holders = append(status.Holders, h)
			}
			continue
		case m.Revoked:
			h.State = keysRevoked
		case r != nil:
			h.State = stateOfKeys(r.Keys.Certificate == m.Held.Certificate && r.Keys.Trust == m.Held.Trust && r.Keys.Revocations >= m.Held.Revocations)
		}
		status.Holders = append(status.Holders, h)
	}
	return status
}

// tokenMade returns the stamp of the token that commands would send, or 0 if that is lost or wrong.
func (k *keyring) tokenMade() identity.Stamp {
	token, err := k.flags.token(k.state)
	if err != nil {
		return 0
	}
	return k.TokenMade(token)
}

// admittedByAll reports whether the token works at whichever node a command calls.
func (k *keyring) admittedByAll(reports map[string]*operate.Report) bool {
	made := k.tokenMade()
	for _, r := range reports {
		if r != nil && made != r.Keys.Ages.Tokens.Oldest && made != r.Keys.Ages.Tokens.Newest {
			return false
		}
	}
	return made != 0
}

func stateOfKeys(current bool) string {
	if current {
		return keysCurrent
	}
	return keysOutdated
}

// reports returns those of the nodes that can be reached, by the control plane or else directly.
// The error is that of the first way.
func (k *keyring) reports() (map[string]*operate.Report, error) {
	ctx, reports := k.command.Context(), map[string]*operate.Report{}
	status, err := callVia(k, k.flags.via, func(c *operate.Client) (*operate.Status, error) { return c.Status(ctx) })
	if err == nil {
		for _, n := range status.Nodes {
			reports[n.Name] = n.Report
		}
	}
	silent := func(name string) bool { return reports[name] == nil }
	for _, r := range callEach(k, silent, func(c *operate.Client) (*operate.Report, error) { return c.Node(ctx) }) {
		reports[r.Node] = r
	}
	return reports, err
}

// callVia makes a call at a node's admin address, or with "" at the first that answers.
func callVia[T any](k *keyring, node string, call func(*operate.Client) (*T, error)) (*T, error) {
	flags := *k.flags
	flags.via = node
	client, err := flags.dial(k.command, "")
	if err != nil {
		return nil, err
	}
	defer client.Close()
	result, err := call(client)
	if err != nil {
		return nil, err
	}
	return result, nil
}

// callEach returns the results from those wanted nodes that answer at their own admin addresses.
func callEach[T any](k *keyring, wanted func(node string) bool, call func(*operate.Client) (*T, error)) []*T {
	const atOnce = 32
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	roll := k.Roll()
	results := make([]*T, len(roll))
	for i, m := range roll {
		if !m.Revoked && m.Name != identity.Cluster && wanted(m.Name) {
			calls.Go(func() (err error) {
				results[i], err = callVia(k, m.Name, call)
				return err
			})
		}
	}
	_ = calls.Wait() // The callers list who has not answered.
	return slices.DeleteFunc(results, func(r *T) bool { return r == nil })
}

func (k *keyring) copyToServers() string {
	return "Copy the files in " + filepath.Join(k.state, identity.Cluster) + " to each NATS server, and send it SIGHUP."
}

func (k *keyring) handOutAuthority() string {
	dir := filepath.Join(k.state, identity.AuthorityDir)
	return "Give " + filepath.Join(dir, "authority.crt") + " to operators who have a copy of the old one, and revoked.crl to those who have that too."
}

func (k *keyring) regainNextToken() string {
	return fmt.Sprintf("The new token is not in %s. Put it back, or make another with %s.", identity.NextTokenPath(k.state), k.say("keys rotate token"))
}

// catchUp returns the steps by which a ledger from a backup gets ahead of the nodes again.
// Until then they refuse its folders.
func (k *keyring) catchUp(status *keysStatus) (steps []string) {
	const restored = "Nodes have newer keys than this ledger, and refuse its folders. If they are this fleet's, restore a newer backup, or run "
	authority, token := status.lost.Authority && !status.Rotating.Authority, status.lost.Token && !status.Rotating.Token
	switch {
	case authority && token:
		return []string{restored + k.say("keys rotate") + "."}
	case authority:
		return []string{restored + k.say("keys rotate authority") + "."}
	case token:
		return []string{restored + k.say("keys rotate token") + "."}
	case status.lost != identity.Rotation{}:
		return []string{"Nodes have retired what this ledger still accepts, and refuse its folders. Run " + k.say("keys finish --force") + "."}
	}
	for _, h := range status.Holders {
		if h.ahead {
			steps = append(steps, fmt.Sprintf("%s runs with newer keys than this ledger has. Run %s.", h.Name, k.say("keys renew "+h.Name)))
		}
	}
	return steps
}

// updates returns the steps that bring every holder its newest keys, or those that must come first.
func (k *keyring) updates(status *keysStatus) (steps []string) {
	if first := k.catchUp(status); first != nil {
		return first
	}
	var reloading, signalled []string
	var servers bool
	for _, h := range status.Holders {
		switch {
		case !h.lacking():
		case h.server:
			servers = true
		case h.reloads:
			reloading = append(reloading, h.Name)
		default:
			signalled = append(signalled, h.Name)
		}
	}
	if servers {
		steps = append(steps, k.copyToServers())
	}
	update := func(nodes []string, then string) {
		if len(nodes) > 0 {
			steps = append(steps, fmt.Sprintf("For %s, in any order: copy the files in %s into that folder on the node's machine. Then %s.",
				strings.Join(nodes, ", "), filepath.Join(k.state, "NAME"), then))
		}
	}
	update(reloading, "run "+k.say("reload")+", or send it SIGHUP")
	update(signalled, "send it SIGHUP there, or restart it")
	return steps
}

func (k *keyring) nextSteps(status *keysStatus) []string {
	if k.NextTokenLost() {
		return []string{k.regainNextToken()}
	} else if first := k.catchUp(status); first != nil {
		return first
	}
	steps := k.updates(status)
	if !status.Rotating.Token && k.tokenMade() == 0 {
		where := identity.TokenPath(k.state)
		if os.Getenv(tokenVariable) != "" {
			where = "$" + tokenVariable
		}
		steps = append(steps, fmt.Sprintf("The admin token is not in %s. Put it there, or if it is lost, run %s.", where, k.say("keys rotate token")))
	}
	if status.Rotating.Authority {
		steps = append(steps, k.handOutAuthority())
	}
	if status.Rotating.Token {
		steps = append(steps, "Once all nodes are current, give "+identity.NextTokenPath(k.state)+" to whoever has the old token.")
	}
	if status.Rotating != (identity.Rotation{}) {
		steps = append(steps, "Run "+k.say("keys finish")+".")
	}
	expiries := []identity.Expiry{status.Authorities[len(status.Authorities)-1]}
	for _, m := range k.Roll() {
		if !m.Revoked {
			expiries = append(expiries, m.Expiry)
		}
	}
	for _, e := range expiries {
		if remark := e.Remark(time.Now()); remark != "" {
			steps = append(steps, "Note that "+remark+".")
		}
	}
	for _, name := range k.Departed() {
		steps = append(steps, fmt.Sprintf("%s has left the fleet file, and its keys still work: run %s.", name, k.say("keys revoke "+name)))
	}
	return steps
}

// report prints what was done, how the keys stand, and what comes next.
func (k *keyring) report(done string, also ...string) error {
	status := k.survey()
	status.Done, status.Next = done, slices.Concat(k.nextSteps(status), also)
	return k.flags.show(k.command, status, func(p printer) {
		if done != "" {
			p.line("%s\n", done)
		}
		p.line("HOLDER\tKEYS\tVALID UNTIL\tFOLDER")
		for i, e := range status.Authorities {
			age := map[bool]string{true: keysCurrent, false: "retiring"}[i == len(status.Authorities)-1]
			p.line("authority\t%s\t%s\t%s", age, e.At.Format(time.DateOnly), filepath.Join(k.state, identity.AuthorityDir))
		}
		for _, h := range status.Holders {
			p.line("%s\t%s\t%s\t%s", h.Name, h.State, h.Expires.Format(time.DateOnly), h.Folder)
		}
		p.steps(status.Next)
	})
}

func (p printer) steps(steps []string) {
	if len(steps) == 0 {
		p.line("\nNothing is left to do.")
		return
	}
	p.line("\nNext:")
	for i, step := range steps {
		p.line("%d. %s", i+1, step)
	}
}
