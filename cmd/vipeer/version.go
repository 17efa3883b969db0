package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/version"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func versionCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "version",
		Short:   "Show the version of this program, and of what it speaks and reads",
		Example: "  vipeer version",
		Args:    cobra.NoArgs,
	}
	asJSON := addJSONFlag(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		v := operate.OwnVersions()
		if *asJSON {
			return printJSON(c.OutOrStdout(), v)
		}
		_, err := fmt.Fprintf(c.OutOrStdout(), "%s\nprotocol %s, control messages %d, fleet file %d, store %d, keys %d\n",
			version.Program(), v.Protocol, v.Messages, v.FleetFile, v.Store, v.Keys)
		return err
	}
	return c
}
