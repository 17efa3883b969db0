package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

const tokenVariable = "VIPEER_TOKEN"

// operateFlags are what the commands for a running fleet have in common.
type operateFlags struct {
	fleet, state, via, tokenFile string
	changes                      bool
	sum                          string // Of the fleet file, once it is read.
	asJSON                       *bool
}

// addOperateFlags adds them to a command, which may be one that changes the fleet.
func addOperateFlags(c *cobra.Command, changes bool) *operateFlags {
	f := &operateFlags{changes: changes, asJSON: addJSONFlag(c)}
	c.Flags().StringVar(&f.fleet, "fleet", "", "the fleet's `FILE`")
	c.Flags().StringVar(&f.state, "state", "", "in place of --fleet, the `DIR` of a node that serve --origin runs (default \"state\")")
	c.Flags().StringVar(&f.via, "via", "", "call the node of this `NAME`, and not the first that answers")
	c.MarkFlagsMutuallyExclusive("fleet", "state")
	if changes {
		c.Flags().StringVar(&f.tokenFile, "token-file", "", "the admin token's `FILE`, unless it is in $"+tokenVariable+" or where init put it")
	}
	return f
}

// dial finds a node to call. prefer names one that comes first, if it is not "".
func (f *operateFlags) dial(c *cobra.Command, prefer string) (*operate.Client, error) {
	state, names, addresses, err := f.find(prefer)
	if err != nil {
		return nil, err
	}
	trust, token := identity.Trusting(state, names), ""
	if f.changes {
		if token, err = f.token(state); err != nil {
			return nil, err
		} else if trust == nil {
			return nil, fmt.Errorf("the token is sent only to a node that proves to be the fleet's; put the fleet's authority.crt in %s", filepath.Join(state, identity.AuthorityDir))
		}
	}
	client, err := operate.Dial(c.Context(), addresses, trust)
	if err == nil {
		client.Token = token
	}
	return client, err
}

func (f *operateFlags) find(prefer string) (state string, names, addresses []string, err error) {
	left := func(name string) string {
		address, _ := os.ReadFile(filepath.Join(state, name, node.AddressFile))
		return strings.TrimSpace(string(address))
	}
	if f.fleet == "" {
		state = cmp.Or(f.state, "state")
		if name := cmp.Or(f.via, fleet.SingleName); left(name) != "" {
			return state, []string{name}, []string{left(name)}, nil
		}
		return "", nil, nil, fmt.Errorf("no single node has run with the state folder %q; give --fleet FILE, or the --state DIR that `vipeer serve --origin` has", state)
	}
	network, err := loadFleet(f.fleet)
	if err != nil {
		return "", nil, nil, err
	}
	state, f.sum = network.StateDir(), network.Sum()
	if names, err = pickNodes(network, f.via); f.via == "" && len(network.Control) == 0 && network.Node(prefer) != nil {
		names = []string{prefer}
	}
	for _, name := range names {
		address := string(network.Node(name).AdminAddress())
		if network.Node(name).Admin.AnyPort() {
			address = left(name)
		}
		if address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if err == nil && len(addresses) == 0 {
		err = fmt.Errorf("%s gives no admin address to call; add \"admin: 127.0.0.1:9101\" or the like to node %s", f.fleet, names[0])
	}
	return state, network.Names(), addresses, err
}

func (f *operateFlags) token(state string) (string, error) {
	if token := os.Getenv(tokenVariable); token != "" && f.tokenFile == "" {
		return strings.TrimSpace(token), nil
	}
	token, err := os.ReadFile(cmp.Or(f.tokenFile, identity.TokenPath(state)))
	if err != nil {
		return "", fmt.Errorf("this command needs the admin token: %w; run it where `vipeer init` ran, or give --token-file or $%s", err, tokenVariable)
	}
	return strings.TrimSpace(string(token)), nil
}

// noteOtherFile warns if the node that is called runs on another text than the operator's.
func (f *operateFlags) noteOtherFile(c *cobra.Command, client *operate.Client) {
	if r, err := client.Node(c.Context()); err == nil && f.sum != "" && r.File != f.sum {
		c.PrintErrf("note: node %s does not run on this text of %s; each node reads its own copy, when it starts or reloads\n", r.Node, f.fleet)
	}
}

// show prints a result as JSON, or else by text, in columns.
func (f *operateFlags) show(c *cobra.Command, result any, text func(printer)) error {
	if *f.asJSON {
		return printJSON(c.OutOrStdout(), result)
	}
	w := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(printer{w})
	return w.Flush()
}

// A printer leaves errors to the Flush that follows.
type printer struct{ w io.Writer }

func (p printer) line(format string, args ...any) { _, _ = fmt.Fprintf(p.w, format+"\n", args...) }

// outcomes lists the nodes, and says what pending means for this order.
func (p printer) outcomes(nodes []operate.Outcome, pending string) {
	for _, o := range nodes {
		remarks := slices.Concat([]string{o.Error}, o.Notes)
		if o.State == operate.Pending {
			remarks = []string{pending}
		}
		p.line("  %s\t%s\t%s", o.Node, o.State, strings.ReplaceAll(strings.Trim(strings.Join(remarks, "; "), "; "), "\n", "\n\t\t"))
	}
}

// failures returns an error if any node has one of the states.
func failures(nodes []operate.Outcome, states ...string) error {
	var names []string
	for _, o := range nodes {
		if slices.Contains(states, o.State) {
			names = append(names, o.Node)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return errors.New("not done on " + strings.Join(names, ", "))
}

// showProgress rewrites one line of a terminal. With no text, it clears it.
func showProgress(text string) {
	if onTerminal() {
		fmt.Fprint(os.Stderr, "\r\x1b[K", text)
	}
}

func oneArgument(what, example string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one %s, as in `%s --fleet fleet.yaml %s`", what, c.CommandPath(), example)
		}
		return nil
	}
}

func noArguments(c *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments; name a fleet file with --fleet", c.CommandPath())
	}
	return nil
}
