package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/tracker"
)

func explainCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "explain {--fleet FLEET | --state DIR} URL",
		Short:   "Show the edge that a viewer gets and why, and the path and holders of a URL",
		Example: "  vipeer explain --fleet fleet.yaml /vod/film/manifest.mpd --viewer 198.51.100.7",
		Args:    oneArgument("path or URL", "/vod/film/manifest.mpd"),
	}
	flags := addOperateFlags(c, false)
	viewer := c.Flags().String("viewer", "", "the viewer's IP `ADDRESS`")
	edge := c.Flags().String("edge", "", "show the path from the edge of this `NAME`, and not from the viewer's")
	c.RunE = func(c *cobra.Command, args []string) error {
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		e, err := client.Explain(c.Context(), args[0], *viewer, *edge)
		if err != nil {
			return err
		}
		return flags.show(c, e, func(p printer) {
			p.line("Service %s, from %s\n", e.Service, e.Origin)
			if old := e.OldTier; old != nil && *viewer != "" {
				p.line("The cutover sends this viewer to the old tier, %s. Without it:\n", old.Old)
			} else if old != nil {
				p.line("The cutover sends %.4g%% of the viewers to the old tier, %s. For the rest:\n", 100*old.Share, old.Old)
			}
			printChoice(p, e.Tracker, e.Choice)
			printPath(p, e)
			printHolders(p, e)
		})
	}
	return c
}

func printChoice(p printer, by string, choice *tracker.Explanation) {
	switch {
	case choice == nil:
		p.line("No tracker answered.")
		return
	case !choice.Viewer.IsValid():
		p.line("Tracker %s, for a viewer in no prefix (--viewer names one), counting from itself:", by)
	case choice.Prefix == "":
		p.line("Tracker %s finds %s in no prefix, and counts from itself:", by, choice.Viewer)
	case choice.Line > 0:
		p.line("Tracker %s finds %s in %s, on line %d of the geofeed:", by, choice.Viewer, choice.Prefix, choice.Line)
	default:
		p.line("Tracker %s finds %s in the clients %s:", by, choice.Viewer, choice.Prefix)
	}
	for _, e := range choice.Edges {
		distance := fmt.Sprintf("distance %g", e.Distance)
		if e.Distance < 0 {
			distance = "no path"
		}
		p.line("  %s\t%s\t%s\t%s", e.Name, e.URL, distance, e.Reason)
	}
	if choice.FallsBack {
		p.line("No edge is left, so the viewer is sent to %s", choice.Fallback)
	}
}

func printPath(p printer, e *operate.Explanation) {
	if e.Edge == "" {
		return
	}
	p.line("\nA miss at %s goes this way, as far as the first node that has it:", e.Edge)
	reached, last := false, e.Edge
	for _, leg := range e.Path {
		reached, last = leg.To == ccn.LegPoP.String(), leg.Hops[len(leg.Hops)-1]
		p.line("  to the %s\t%s", strings.Replace(leg.To, "pop", "origin", 1), strings.Join(leg.Hops, " > "))
	}
	if !reached && slices.Contains(e.Silent, last) {
		p.line("  and then as %s decides, which has not answered", last)
	} else if !reached {
		p.line("  and then nowhere: no way to a PoP is known")
	}
}

func printHolders(p printer, e *operate.Explanation) {
	if p.line(""); len(e.Holders) == 0 {
		p.line("No node holds it. Its home is %s.", cmp.Or(e.Home, "not known"))
	} else {
		p.line("Held by (its home is %s):", cmp.Or(e.Home, "not known"))
	}
	for _, h := range e.Holders {
		size, remarks := count(int(h.Chunks), "chunk"), []string{"stale"}
		if h.Length != ccn.UnknownLength {
			size = fmt.Sprintf("%d of %s, %s", h.Chunks, count(int(ccn.Chunks(h.Length)), "chunk"), humanize.IBytes(uint64(h.Length)))
		}
		if h.TTL > 0 {
			remarks[0] = fmt.Sprint("fresh for ", time.Duration(h.TTL)*time.Second)
		}
		if h.Pinned {
			remarks = append(remarks, "pinned")
		}
		if h.Varies != "" {
			remarks = append(remarks, "one variant by "+h.Varies)
		}
		p.line("  %s\tstatus %d\t%s\t%s", h.Node, h.Status, size, strings.Join(remarks, ", "))
	}
	if len(e.Silent) > 0 {
		p.line("\nNo answer from %s.", strings.Join(e.Silent, ", "))
	}
}
