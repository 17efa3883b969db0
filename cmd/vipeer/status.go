package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/node/operate"
)

func statusCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "status {--fleet FLEET | --state DIR}",
		Short:   "Show the health, load, capacity and version of every node",
		Example: "  vipeer status --fleet fleet.yaml",
		Args:    noArguments,
	}
	flags := addOperateFlags(c, false)
	c.RunE = func(c *cobra.Command, _ []string) error {
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		defer flags.noteOtherFile(c, client)
		status, err := client.Status(c.Context())
		if err != nil {
			return err
		}
		return flags.show(c, status, func(p printer) { printStatus(p, status) })
	}
	return c
}

func printStatus(p printer, status *operate.Status) {
	p.line("NODE\tROLES\tSTATE\tLOAD\tREQUESTS\tTO PLAYERS\tSTORED\tVERSION\tCONFIG\tNOTES")
	for _, n := range status.Nodes {
		figures := "-\t-\t-\t-\t-\t-"
		if r := n.Report; r != nil {
			figures = fmt.Sprintf("%.0f%%\t%.0f/s\t%s\t%s of %s\t%s\t%s", 100*r.Used, r.Requests, bitRate(r.Egress), humanize.IBytes(uint64(r.Stored)), humanize.IBytes(uint64(r.Capacity)),
				r.Versions.Program, cmp.Or(r.File, "-"))
		}
		p.line("%s\t%s\t%s\t%s\t%s", n.Name, strings.ReplaceAll(strings.Trim(fmt.Sprint(n.Roles), "[]"), " ", ","), n.State, figures, strings.Join(n.Notes, "; "))
	}
	if status.Orders != "" {
		p.line("\nNo purge or drain can be recorded now: %s", status.Orders)
	}
	if status.Control != "" {
		p.line("\nThis is what %s knows from its links, as %s", status.Via, status.Control)
	}
}

func bitRate(bits float64) string { return humanize.SIWithDigits(float64(int64(bits)), 1, "bit/s") }

func reloadCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "reload {--fleet FLEET | --state DIR}",
		Short: "Have every node read its fleet file and certificates again",
		Long: "Has every node read its own copy of the fleet file again, as SIGHUP does. No connection\n" +
			"is dropped, and a node whose file is bad goes on with the old one.",
		Example: "  vipeer reload --fleet fleet.yaml",
		Args:    noArguments,
	}
	flags := addOperateFlags(c, true)
	c.RunE = func(c *cobra.Command, _ []string) error {
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		defer flags.noteOtherFile(c, client)
		result, err := client.Reload(c.Context())
		if err == nil {
			err = flags.show(c, result, func(p printer) { p.outcomes(result.Nodes, "no answer; it reads the file when it starts") })
		}
		if err != nil {
			return err
		}
		return failures(result.Nodes, operate.Failed)
	}
	return c
}
