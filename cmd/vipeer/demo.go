package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/demo"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func demoCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "demo",
		Short:   "Run a whole network and a sample video on this machine",
		Example: "  vipeer demo",
		Args:    cobra.NoArgs,
	}
	var flags runFlags
	var listen fleet.Address
	addTextFlag(c, &listen, "listen", "ADDR", "127.0.0.1:8080", "the tracker's address; any free port if the default is taken")
	asJSON := addJSONFlag(c)
	flags.add(c, "error")
	c.RunE = func(c *cobra.Command, _ []string) error {
		options, err := flags.options()
		if err != nil {
			return err
		}
		if !c.Flags().Changed("listen") {
			listen = freeOrAny(listen)
		}
		// The sample is too small to be held back by the system's UDP buffers.
		_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
		signals := catchSignals()
		d, err := demo.Start(c.Context(), listen, options)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printDemoJSON(c.OutOrStdout(), d)
		} else {
			err = printDemo(c.OutOrStdout(), d)
		}
		ctx, cancel := flags.awaitSignal(signals, d.Nodes)
		defer cancel()
		return errors.Join(err, d.Shutdown(ctx))
	}
	return c
}

func printDemoJSON(w io.Writer, d *demo.Demo) error {
	var nodes []*fleet.Node
	for _, n := range d.Nodes {
		nodes = append(nodes, n.Node)
	}
	return printJSON(w, map[string]any{"page": d.Page, "dash": d.DASH, "hls": d.HLS, "fleet": d.File, "nodes": nodes})
}

func printDemo(out io.Writer, d *demo.Demo) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(w, "ViPeeR is running. Play the sample with any player, such as ffplay or VLC:\n\n")
	_, _ = fmt.Fprintf(w, "  DASH\t%s\n  HLS\t%s\n\nOr open this in a browser:\n\n  %s\n\n", d.DASH, d.HLS, d.Page)
	_, _ = fmt.Fprintln(w, "  NODE\tROLE\tPLAYERS\tMETRICS")
	for _, n := range d.Nodes {
		_, _ = fmt.Fprintf(w, "  %s\t%s\t%s\thttp://%s/metrics\n", n.Name, n.Roles[0], cmp.Or(n.HTTP, "-"), n.Admin)
	}
	_, _ = fmt.Fprintln(w, "\nOperate it from another terminal, as in `vipeer status --fleet "+d.File+"`.\nCtrl-C stops it.")
	return w.Flush()
}
