package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/contentstore/report"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

type storeFlags struct {
	state, fleet, node string
	json               bool
}

func storeCommand() *cobra.Command {
	var f storeFlags
	c := &cobra.Command{
		Use:   "store",
		Short: "List, verify or size up what a node has on disk",
		Long:  "Reads a node's store and changes nothing. The node may be running.",
		Example: `  vipeer store size --state state
  vipeer store list --fleet fleet.yaml --node nice /vod/film/
  vipeer store verify --fleet fleet.yaml --node nice`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do: list, verify or size; see `vipeer store --help`")
		},
	}
	c.PersistentFlags().StringVar(&f.state, "state", "state", "the state `DIR` of a node that has no fleet file")
	c.PersistentFlags().StringVar(&f.fleet, "fleet", "", "the `FLEET` file")
	c.PersistentFlags().StringVar(&f.node, "node", "", "only the node of this `NAME`; the default is all that are on this machine")
	c.PersistentFlags().BoolVar(&f.json, "json", false, "print the result as JSON")
	c.MarkFlagsMutuallyExclusive("state", "fleet")
	c.AddCommand(
		f.subcommand("list [PREFIX]", "List the objects, or those whose names start with a prefix", 1, func(r report.Report, args []string) error {
			return r.List(strings.Join(args, ""))
		}),
		f.subcommand("verify", "Read everything and check it; fails if anything is damaged", 0, func(r report.Report, _ []string) error { return r.Verify() }),
		f.subcommand("size", "Count what is stored, and the room that it takes", 0, func(r report.Report, _ []string) error { return r.Size() }),
	)
	return c
}

func (f *storeFlags) subcommand(use, short string, args int, run func(report.Report, []string) error) *cobra.Command {
	example := fmt.Sprintf("  vipeer store %s --state state\n  vipeer store %[1]s --fleet fleet.yaml --node nice", strings.Replace(use, "[PREFIX]", "/vod/film/", 1))
	return &cobra.Command{Use: use, Short: short, Example: example, Args: cobra.MaximumNArgs(args), RunE: func(c *cobra.Command, args []string) error {
		stores, err := f.stores()
		if err != nil {
			return err
		}
		r := report.Report{Stores: stores, Out: c.OutOrStdout(), JSON: f.json}
		if onTerminal() {
			r.Progress = os.Stderr
		}
		return run(r, args)
	}}
}

// stores returns the folders that exist on this machine.
func (f *storeFlags) stores() (stores []fleet.Disk, err error) {
	var candidates []fleet.Disk
	if f.fleet == "" {
		nodes, _ := os.ReadDir(f.state)
		for _, n := range nodes {
			if f.node == "" || f.node == n.Name() {
				candidates = append(candidates, fleet.Disk{Dir: filepath.Join(f.state, n.Name(), fleet.StoreFolder)})
			}
		}
	} else if candidates, err = f.storesOfFleet(); err != nil {
		return nil, err
	}
	for _, store := range candidates {
		if exists(store) {
			stores = append(stores, store)
		}
	}
	if len(stores) == 0 {
		return nil, fmt.Errorf("%s has no such store on this machine; name the --state or --fleet of a node that has run with a disk", cmp.Or(f.fleet, f.state))
	}
	return stores, nil
}

func (f *storeFlags) storesOfFleet() (stores []fleet.Disk, err error) {
	network, err := loadFleet(f.fleet)
	if err != nil {
		return nil, err
	}
	names, err := pickNodes(network, f.node)
	for _, name := range names {
		own := network.Stores(network.Node(name))
		if i := slices.IndexFunc(own, func(d fleet.Disk) bool { return !exists(d) }); i >= 0 && slices.ContainsFunc(own, exists) {
			_, _ = fmt.Fprintf(os.Stderr, "%s of node %s is missing, and is left out\n", own[i].Dir, name)
		}
		stores = append(stores, own...)
	}
	return stores, err
}

func exists(store fleet.Disk) bool {
	info, err := os.Stat(store.Dir)
	return err == nil && info.IsDir() || errors.Is(err, os.ErrPermission)
}
