package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vipeer-cdn/vipeer/node/operate"
)

func purgeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "purge {--fleet FLEET | --state DIR} PATH...",
		Short: "Remove objects from every node",
		Long: "Removes objects from every node, with all their variants. A PATH is as players have it, or\n" +
			"a whole URL; without a query it means any query, and with a final * all that starts so.\n" +
			"Nodes that cannot be reached are pending: they apply the purge before they serve again.",
		Example: `  vipeer purge --fleet fleet.yaml /vod/film/manifest.mpd
  vipeer purge --fleet fleet.yaml --stale '/vod/film/*'
  vipeer purge --state state --from paths.txt`,
	}
	flags := addOperateFlags(c, true)
	stale := c.Flags().Bool("stale", false, "keep the bytes, and ask the origin whether they are still current")
	from := c.Flags().StringArray("from", nil, "a `FILE` with a path on each line; - is stdin; may be repeated")
	c.RunE = func(c *cobra.Command, paths []string) error {
		for _, file := range *from {
			listed, err := readPaths(file, c.InOrStdin())
			if err != nil {
				return err
			}
			paths = append(paths, listed...)
		}
		if len(paths) == 0 {
			return errors.New("name what to purge, as in `vipeer purge --fleet fleet.yaml '/vod/film/*'`")
		}
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		result, err := client.Purge(c.Context(), operate.PurgeRequest{Paths: paths, Stale: *stale})
		if err == nil {
			err = flags.show(c, result, func(p printer) {
				p.line("%s %s:", map[bool]string{false: "Purged", true: "Marked stale"}[*stale], count(result.Paths, "path"))
				p.outcomes(result.Nodes, "no answer; it catches up when it is back")
			})
		}
		if err != nil {
			return err
		}
		return failures(result.Nodes, operate.Failed)
	}
	return c
}

// readPaths skips empty lines and comments, and takes off spaces and quotes.
func readPaths(file string, in io.Reader) (paths []string, _ error) {
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		in = opened
	}
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	number := 0
	for lines.Scan() {
		number++
		switch path := strings.Trim(strings.TrimSpace(lines.Text()), `"`); {
		case path == "" || path[0] == '#':
		case operate.CheckPath(path) != nil:
			return nil, fmt.Errorf("%s:%d: %w; a file has one on each line, and other lines start with #", file, number, operate.CheckPath(path))
		case len(paths) == operate.MostPurged:
			return nil, fmt.Errorf("%s has more than %d paths, which is the limit; split it, or purge a prefix", file, operate.MostPurged)
		default:
			paths = append(paths, path)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", file, number+1, err)
	}
	return paths, nil
}
