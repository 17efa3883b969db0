package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/demo"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func demoCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "demo",
		Short:   "Run a whole network, with viewers and a console, on this machine",
		Example: "  vipeer demo",
		Args:    cobra.NoArgs,
	}
	var flags runFlags
	var listen fleet.Address
	addTextFlag(c, &listen, "listen", "ADDR", "127.0.0.1:8080", "the tracker's address; any free port if the default is taken")
	viewers := c.Flags().Uint8("viewers", 30, "the `NUMBER` of emulated viewers, up to 255")
	open := c.Flags().Bool("open", true, "open the console in a browser, if this is a terminal on a desktop")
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
		d, err := demo.Start(c.Context(), listen, int(*viewers), options)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printDemoJSON(c.OutOrStdout(), d)
		} else {
			err = printDemo(c.OutOrStdout(), d)
		}
		if *open && !*asJSON && onTerminal() {
			go browse(d.Console)
		}
		ctx, cancel := flags.awaitSignal(signals, d.Nodes)
		defer cancel()
		return errors.Join(err, d.Shutdown(ctx))
	}
	return c
}

// browse does nothing without a desktop, where a browser would take over the terminal.
func browse(url string) {
	if runtime.GOOS == "darwin" {
		_ = exec.Command("open", url).Run()
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		_ = exec.Command("xdg-open", url).Run()
	}
}

func printDemoJSON(w io.Writer, d *demo.Demo) error {
	return printJSON(w, map[string]any{"console": d.Console, "page": d.Page, "dash": d.DASH, "hls": d.HLS, "fleet": d.File, "nodes": d.Fleet.Nodes})
}

func printDemo(out io.Writer, d *demo.Demo) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(w, "ViPeeR is running. Open its console:\n\n  %s\n\nOr play the sample, in a browser or with a player such as ffplay or VLC:\n\n", d.Console)
	_, _ = fmt.Fprintf(w, "  DASH\t%s\n  HLS\t%s\n  Page\t%s\n\n", d.DASH, d.HLS, d.Page)
	_, _ = fmt.Fprintln(w, "  NODE\tROLE\tPLAYERS\tMETRICS")
	for _, n := range d.Fleet.Nodes {
		_, _ = fmt.Fprintf(w, "  %s\t%s\t%s\thttp://%s/metrics\n", n.Name, n.Roles[0], cmp.Or(n.HTTP, "-"), n.Admin)
	}
	_, _ = fmt.Fprintln(w, "\nOperate it from another terminal, as in `vipeer status --fleet "+d.File+"`.\nCtrl-C stops it.")
	return w.Flush()
}
