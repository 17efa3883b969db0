package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func keysCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "keys",
		Short:   "Show, renew, revoke and rotate the fleet's keys",
		Long:    "Run these where `vipeer init` made the keys. Each says what to copy where, and what comes next.",
		Example: "  vipeer keys status --fleet fleet.yaml\n  vipeer keys renew nice --fleet fleet.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(keysStatusCommand(), renewCommand(), revokeCommand(), rotateCommand(), finishCommand())
	return c
}

// A keyring is a fleet's authority, open for one command.
type keyring struct {
	*identity.Authority
	command *cobra.Command
	flags   *operateFlags
	state   string
	fleet   *fleet.Fleet // Nil for a single node.
}

// withKeyring has a command open the authority, which stays locked while do runs.
func withKeyring(c *cobra.Command, needsToken bool, do func(k *keyring, args []string) error) *cobra.Command {
	flags := addOperateFlags(c, needsToken)
	c.RunE = func(c *cobra.Command, args []string) (err error) {
		k, names := &keyring{command: c, flags: flags, state: cmp.Or(flags.state, "state")}, []string{fleet.SingleName}
		if flags.fleet != "" {
			if k.fleet, err = loadFleet(flags.fleet); err != nil {
				return err
			}
			k.state, names = k.fleet.StateDir(), k.fleet.Names()
		}
		if k.Authority, err = identity.Open(k.state, names); err != nil {
			return err
		}
		defer k.Close()
		if k.fleet == nil && (len(k.Roll()) != 1 || len(k.Departed()) > 0) {
			return fmt.Errorf("%s holds the keys of a fleet; name its file with --fleet", k.state)
		}
		if err := k.learn(); err != nil {
			return err
		}
		return do(k, args)
	}
	return c
}

// learn has the ledger take back the revocations that it has lost, before anything is decided by it.
func (k *keyring) learn() error {
	reader, flags := *k, *k.flags
	reader.flags, flags.changes = &flags, false // It takes no token.
	var heard [][]byte
	for _, r := range callEach(&reader, func(string) bool { return true }, func(c *operate.Client) (*operate.Revocations, error) {
		return c.Revocations(k.command.Context())
	}) {
		heard = append(heard, r.Lists)
	}
	if lost, err := k.Learn(heard...); err != nil {
		return fmt.Errorf("restoring the revocations that the ledger had lost: %w", err)
	} else if !lost {
		return nil
	}
	k.command.PrintErrln("note: the ledger had lost revocations that the nodes know, and has them again")
	if k.servers() != nil {
		k.command.PrintErrln(k.copyToServers())
	}
	return k.writeUsers()
}

// addDaysFlag returns what reads the validity of new certificates.
func addDaysFlag(c *cobra.Command) func() (time.Duration, error) {
	const day = 24 * time.Hour
	const most = int(identity.DefaultValidity / day)
	days := c.Flags().Int("days", most, "how long the nodes' new certificates last")
	return func() (time.Duration, error) {
		if *days < 1 || *days > most {
			return 0, fmt.Errorf("--days %d: give 1 to %d", *days, most)
		}
		return time.Duration(*days) * day, nil
	}
}

// say returns a command line for this fleet.
func (k *keyring) say(command string) string {
	if k.fleet == nil {
		return fmt.Sprintf("`vipeer %s --state %s`", command, k.state)
	}
	return fmt.Sprintf("`vipeer %s --fleet %s`", command, k.flags.fleet)
}

func (k *keyring) servers() []string {
	if k.fleet == nil {
		return nil
	}
	return outsideServers(k.fleet)
}

func (k *keyring) writeUsers() error {
	if k.servers() == nil {
		return nil
	}
	return control.WriteUsers(k.state, k.Authority)
}

func keysStatusCommand() *cobra.Command {
	return withKeyring(&cobra.Command{
		Use:     "status {--fleet FLEET | --state DIR}",
		Short:   "Show when the keys end, which nodes lack their newest, and what to do next",
		Example: "  vipeer keys status --fleet fleet.yaml",
		Args:    noArguments,
	}, false, func(k *keyring, _ []string) error { return k.report("") })
}

func renewCommand() *cobra.Command {
	var days func() (time.Duration, error)
	c := withKeyring(&cobra.Command{
		Use:   "renew [NODE...] {--fleet FLEET | --state DIR}",
		Short: "Make new keys for some nodes, or for all that are not revoked",
		Long: "Makes a new key and certificate for each node. The old ones stay valid, so nodes can be\n" +
			"updated in any order; revoke a node first if its key is lost. Naming a revoked node lets it in again.",
		Example: "  vipeer keys renew --fleet fleet.yaml\n  vipeer keys renew --fleet fleet.yaml nice",
	}, false, func(k *keyring, names []string) error {
		validity, err := days()
		if err != nil {
			return err
		}
		var also []string
		all := len(names) == 0
		for _, m := range k.Roll() {
			if all && !m.Revoked {
				names = append(names, m.Name)
			} else if m.Revoked && slices.Contains(names, m.Name) && k.servers() != nil {
				also = []string{k.copyToServers() + " Until then they refuse the node that was revoked."}
			}
		}
		if err := k.Renew(names, validity); err != nil {
			return err
		} else if err := k.writeUsers(); err != nil {
			return err
		}
		return k.report("Made new keys for "+strings.Join(names, ", ")+".", also...)
	})
	days = addDaysFlag(c)
	return c
}

func rotateCommand() *cobra.Command {
	var days func() (time.Duration, error)
	c := withKeyring(&cobra.Command{
		Use:   "rotate [authority | token] {--fleet FLEET | --state DIR}",
		Short: "Begin to replace the authority and every node's keys, the admin token, or by default both",
		Long: "Begins an overlap in which the old and the new are both accepted, so that nodes can be\n" +
			"updated one by one in any order. `vipeer keys finish` ends it.",
		Example:   "  vipeer keys rotate --fleet fleet.yaml\n  vipeer keys rotate --fleet fleet.yaml token",
		ValidArgs: []string{"authority", "token"},
	}, false, func(k *keyring, args []string) error {
		what := identity.Rotation{Authority: len(args) == 0 || slices.Contains(args, "authority"), Token: len(args) == 0 || slices.Contains(args, "token")}
		if cobra.OnlyValidArgs(k.command, args) != nil {
			return fmt.Errorf("rotate takes authority, token, or nothing for both; for one node, run %s", k.say("keys renew NODE"))
		} else if !what.Authority && k.command.Flags().Changed("days") {
			return errors.New("--days is for certificates, and a token does not end; leave it out")
		} else if validity, err := days(); err != nil {
			return err
		} else if err := k.Rotate(what, validity); err != nil {
			return err
		} else if err := k.writeUsers(); err != nil {
			return err
		}
		return k.report("The rotation has begun. Old and new are both accepted until it is finished.")
	})
	days = addDaysFlag(c)
	return c
}

func finishCommand() *cobra.Command {
	var force bool
	c := withKeyring(&cobra.Command{
		Use:     "finish {--fleet FLEET | --state DIR}",
		Short:   "End a rotation, once every node has its new keys",
		Example: "  vipeer keys finish --fleet fleet.yaml",
		Args:    noArguments,
	}, false, func(k *keyring, _ []string) error {
		under := k.Rotation()
		if under == (identity.Rotation{}) {
			return fmt.Errorf("no rotation is under way; %s begins one", k.say("keys rotate"))
		} else if k.NextTokenLost() {
			return errors.New("nothing was changed: finishing now would lock you out\n" + k.regainNextToken())
		}
		if !force {
			if status := k.survey(); len(status.lacking()) > 0 {
				return errors.New(strings.Join(slices.Concat(
					[]string{"nothing was changed: finishing now could cut off " + strings.Join(status.lacking(), ", ")}, k.updates(status),
					[]string{"With --force, those stay out until they get their folders."}), "\n"))
			}
		}
		if err := k.Finish(); err != nil {
			return err
		}
		var also []string
		if under.Token {
			also = append(also, "The new token is now in "+identity.TokenPath(k.state)+". The old one works on a node until that is updated.")
		}
		if under.Authority {
			also = append(also, k.handOutAuthority())
		}
		if under.Authority && k.servers() != nil {
			also = append(also, "NATS keeps connections that are open. If an old key was stolen, also restart the servers, one by one.")
		}
		return k.report("The rotation is finished here. Each node stops accepting the old keys once it is updated.", also...)
	})
	c.Flags().BoolVar(&force, "force", false, "finish although some nodes are not known to have the new keys")
	return c
}
