package main

import "github.com/spf13/cobra"

func jobsCommand() *cobra.Command {
	return &cobra.Command{Use: "jobs", Short: "Run, inspect and simulate analytics jobs"}
}
