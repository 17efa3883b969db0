package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/node/operate"
)

func prefetchCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "prefetch {--fleet FLEET | --state DIR} URL",
		Short: "Fetch an object, or a whole title, before viewers ask for it",
		Long: "Fetches a path or URL into the fleet. For a DASH or HLS manifest, that is every playlist and\n" +
			"segment of every rendition. Each object goes to its home, unless --node names nodes.",
		Example: `  vipeer prefetch --fleet fleet.yaml /vod/film/manifest.mpd
  vipeer prefetch --fleet fleet.yaml /vod/film/master.m3u8 --node nice,brest`,
		Args: oneArgument("path or URL", "/vod/film/manifest.mpd"),
	}
	flags := addOperateFlags(c, true)
	var request operate.PrefetchRequest
	c.Flags().StringSliceVar(&request.Nodes, "node", nil, "the `NAMES` of nodes that each get a copy")
	c.Flags().BoolVar(&request.Only, "only", false, "fetch a manifest without what it names")
	c.RunE = func(c *cobra.Command, args []string) error {
		request.URL = args[0]
		only := ""
		if len(request.Nodes) == 1 {
			only = request.Nodes[0]
		}
		client, err := flags.dial(c, only)
		if err != nil {
			return err
		}
		result, err := client.Prefetch(c.Context(), request, func(r *operate.PrefetchResult) { showProgress(summary(r)) })
		if showProgress(""); err != nil {
			return err
		}
		err = flags.show(c, result, func(p printer) {
			if p.line("%s.", summary(result)); result.Elsewhere > 0 {
				p.line("Left out: %s under no origin of the fleet.", count(result.Elsewhere, "URL"))
			}
			for _, fault := range result.Faults {
				p.line("  %s", fault)
			}
		})
		if err == nil && result.Failed > 0 {
			err = fmt.Errorf("%s could not be stored", count(result.Failed, "object"))
		}
		return err
	}
	return c
}

func summary(r *operate.PrefetchResult) string {
	return fmt.Sprintf("Stored %d of %s, %s", r.Stored, count(r.Objects, "object"), humanize.IBytes(uint64(r.Bytes)))
}
