package main

import (
	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func schemaCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the fleet file, for editors",
		Long: "With the schema, an editor completes the fleet file's keys and marks wrong ones.\n" +
			"Start the file with the line \"# yaml-language-server: $schema=fleet.schema.json\".\n" +
			"Only `vipeer check` knows whether the values fit together.",
		Example: "  vipeer schema > fleet.schema.json",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return printJSON(c.OutOrStdout(), fleet.Schema()) },
	}
	addJSONFlag(c) // It is JSON either way, but scripts may pass the flag to every command.
	return c
}
