package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

type revokeResult struct {
	Revoked string            `json:"revoked"`
	Nodes   []operate.Outcome `json:"nodes"`
	Next    []string          `json:"next"`
}

func revokeCommand() *cobra.Command {
	var force bool
	c := withKeyring(&cobra.Command{
		Use:   "revoke NODE --fleet FLEET",
		Short: "Shut a node out of the fleet, with every key that it has had",
		Long: "Has the authority sign the revocation, and tells the nodes, which close their connections to\n" +
			"that one and pass the news on. Running it again tells them again.",
		Example: "  vipeer keys revoke --fleet fleet.yaml nice",
		Args:    oneArgument("node", "nice"),
	}, true, func(k *keyring, args []string) error {
		name := args[0]
		if k.fleet == nil {
			return errors.New("a single node has nobody to be shut out by; name a fleet file with --fleet")
		} else if harm := k.harmOfRevoking(name); harm != "" && !force {
			return fmt.Errorf("nothing was changed: %s; change the fleet file first, or give --force if the key is stolen", harm)
		}
		list, err := k.Revoke(name)
		if err != nil {
			return err
		}
		result := &revokeResult{Revoked: name}
		unwritten := k.writeUsers()
		result.Nodes, err = k.announce(list)
		if err != nil {
			err = fmt.Errorf("%s is revoked here, but no node has been told; run this again, or copy the nodes' folders and send each SIGHUP: %w", name, err)
		}
		if k.servers() != nil {
			result.Next = append(result.Next, k.copyToServers()+" Until then, whoever has the key of "+name+" can use NATS.")
		}
		result.Next = append(result.Next, fmt.Sprintf("Remove %s from the fleet file, or give it new keys with %s.", name, k.say("keys renew "+name)))
		return errors.Join(err, unwritten, failures(result.Nodes, operate.Failed), k.flags.show(k.command, result, func(p printer) {
			p.line("%s is revoked.", name)
			p.outcomes(result.Nodes, "no answer; it learns this from the first node that it meets")
			p.steps(result.Next)
		}))
	})
	c.Flags().BoolVar(&force, "force", false, "revoke although that takes the control plane, or the only way to a PoP, from other nodes")
	return c
}

// harmOfRevoking says what other nodes would lose with one, or is "".
func (k *keyring) harmOfRevoking(name string) string {
	out := map[string]bool{}
	for _, m := range k.Roll() {
		out[m.Name] = m.Revoked
	}
	if out[name] {
		return ""
	} else if host := k.fleet.ControlHost(); host != nil && host.Name == name {
		return name + " runs the control plane"
	}
	topology := node.Topology(k.fleet)
	before := stranded(topology, out)
	out[name] = true
	if cut := slices.DeleteFunc(stranded(topology, out), func(n string) bool { return slices.Contains(before, n) }); len(cut) > 0 {
		return fmt.Sprintf("without %s, no way leads to a PoP from %s", name, strings.Join(cut, ", "))
	}
	return ""
}

// stranded returns the nodes that reach no PoP when some are out.
func stranded(t fib.Topology, out map[string]bool) (names []string) {
	fed := map[string]bool{}
	for _, n := range t.Nodes {
		fed[n.Name] = n.PoP && !out[n.Name]
	}
	for grown := true; grown; {
		grown = false
		for _, l := range t.Links {
			if fed[l.A] != fed[l.B] && !out[l.A] && !out[l.B] {
				fed[l.A], fed[l.B], grown = true, true, true
			}
		}
	}
	for _, n := range t.Nodes {
		if !fed[n.Name] && !out[n.Name] {
			names = append(names, n.Name)
		}
	}
	return names
}

// announce hands a list to one node, and then to each that the control plane has not
// reached. It fails if none has taken it.
func (k *keyring) announce(list []byte) (outcomes []operate.Outcome, _ error) {
	tell := func(c *operate.Client) (*operate.RevokeResult, error) {
		return c.Revoke(k.command.Context(), operate.RevokeRequest{List: list})
	}
	known := map[string]operate.Outcome{}
	note := func(result *operate.RevokeResult) {
		for _, o := range result.Nodes {
			if o.State != operate.Pending {
				known[o.Node] = o
			}
		}
	}
	first, err := callVia(k, k.flags.via, tell)
	if err == nil {
		note(first)
	}
	for _, result := range callEach(k, func(name string) bool { return known[name].State != operate.Done }, tell) {
		note(result)
		err = nil
	}
	for _, m := range k.Roll() {
		if o, answered := known[m.Name]; !m.Revoked && answered {
			outcomes = append(outcomes, o)
		} else if !m.Revoked && k.fleet.Node(m.Name) != nil {
			outcomes = append(outcomes, operate.Outcome{Node: m.Name, State: operate.Pending})
		}
	}
	return outcomes, err
}
