package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/topo"
)

func topoCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "topo {FILE | tree | france}",
		Short: "Make a fleet file from a Topology Zoo file or a generator",
		Long: "Prints a fleet file that runs on this machine and suits sim and lab. FILE is GraphML or GML,\n" +
			"or - for stdin. tree is 8 edges under 2 cores under a PoP, unless --fanout says otherwise.\n" +
			"france is the 13 regions of the ViPeeR paper. What is guessed is said on stderr and in the file.",
		Example: `  vipeer topo Renater2010.graphml --pop Paris --edge 20 --total 100GiB --out renater.yaml
  vipeer topo tree --fanout 10,10 --edge-size 500MiB
  vipeer topo france --transport tls`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one GraphML or GML file, or tree or france, as in `vipeer topo tree`")
			}
			return nil
		},
	}
	options, asJSON := addTopoFlags(c), addJSONFlag(c)
	out := c.Flags().StringP("out", "o", "-", "the `FILE` to write; - is stdout")
	force := c.Flags().Bool("force", false, "replace that file if it exists")
	c.RunE = func(c *cobra.Command, args []string) error {
		result, err := makeTopology(args[0], *options)
		if err != nil {
			return err
		}
		for _, note := range result.Notes {
			c.PrintErrln("note:", note)
		}
		if *out != "-" {
			if old, _ := os.Stat(*out); old != nil && old.Mode().IsRegular() && old.Size() > 0 && !*force {
				return fmt.Errorf("%s exists; name another file, or add --force to replace it", *out)
			} else if err := os.WriteFile(*out, result.Text, 0o644); err != nil {
				return err
			}
			c.PrintErrf("Wrote %s: %s, %s\n", *out, count(len(result.Fleet.Nodes), "node"), count(len(result.Fleet.Links), "link"))
		}
		if *asJSON {
			return printJSON(c.OutOrStdout(), map[string]any{"notes": result.Notes, "fleet": result.Fleet, "text": string(result.Text)})
		} else if *out == "-" {
			_, err = c.OutOrStdout().Write(result.Text)
		}
		return err
	}
	return c
}

func makeTopology(name string, options topo.Options) (*topo.Result, error) {
	switch strings.ToLower(name) {
	case "tree":
		return topo.Tree(options)
	case "france":
		return topo.France(options)
	}
	result, err := topo.Read(name, options)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name a GraphML or GML file, or tree or france", name)
	}
	return result, err
}

func addTopoFlags(c *cobra.Command) *topo.Options {
	o, flags := &topo.Options{}, c.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&o.PoP, "pop", nil, "the PoPs, as `NAMES` or a count (default: the most central node)")
	flags.StringSliceVar(&o.Core, "core", nil, "the cores, as `NAMES` or a count (default: the nodes with the most links)")
	flags.StringSliceVar(&o.Edge, "edge", nil, "the edges, as `NAMES` or a count (default: the nodes with the fewest links)")
	flags.BoolVar(&o.External, "external", false, "keep the nodes that belong to other networks")
	flags.BoolVar(&o.Join, "join", false, "link the parts of a network that is in several, in place of keeping the largest")
	flags.IntSliceVar(&o.Fanout, "fanout", nil, "the `COUNTS` of children at each level of a tree (default 2,4)")
	addTextFlag(c, &o.Size, "size", "SIZE", "", "what each node stores (default "+topo.DefaultSize.String()+")")
	for role, size := range []*fleet.Size{&o.PoPSize, &o.CoreSize, &o.EdgeSize} {
		name := []string{"pop", "core", "edge"}[role]
		addTextFlag(c, size, name+"-size", "SIZE", "", "what each "+name+" stores")
	}
	addTextFlag(c, &o.Total, "total", "SIZE", "", "what all nodes store together, in place of --size")
	flags.StringVar(&o.Store, "store", "", "`ram|disk` (default: disk above 1GiB)")
	flags.StringVar(&o.Cost, "cost", "", "what a link costs: `km|hops` (default: km where there are coordinates)")
	addTextFlag(c, &o.Transport, "transport", "quic|tls", "", "what links run on (default quic)")
	addTextFlag(c, &o.Delay, "delay", "TIME", "", "every link's delay, one way (default: from its length, or 1ms)")
	addTextFlag(c, &o.Rate, "rate", "RATE", "", "every link's rate (default: from the file, or 10Gbit)")
	addTextFlag(c, &o.Origin, "origin", "URL", string(topo.DefaultOrigin), "the origin of the one service")
	addTextFlag(c, &o.OriginDelay, "origin-delay", "TIME", "", "the delay from a PoP to the origin, one way (default 20ms)")
	addTextFlag(c, &o.OriginRate, "origin-rate", "RATE", "", "the rate from the origin to a PoP (default: no limit)")
	flags.IntVar(&o.Port, "port", topo.DefaultPort, "the tracker's `PORT`; the fleet's others follow it")
	return o
}
