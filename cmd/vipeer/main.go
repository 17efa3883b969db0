// Command vipeer is a distributed video cache for an ISP's own network.
package main

import (
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/vipeer-cdn/vipeer/internal/version"
)

func main() {
	if err := rootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "vipeer",
		Short:         "A distributed video cache for an ISP's own network",
		Version:       version.Program(),
		Example:       "  vipeer demo\n  vipeer serve --origin https://cdn.example.net/video/ --disk 100GiB\n  vipeer init fleet.yaml",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	root.AddCommand(demoCommand(), serveCommand(), initCommand(), keysCommand(), checkCommand(), rewriteCommand(), signCommand(), storeCommand(), topoCommand(), versionCommand())
	root.AddCommand(statusCommand(), purgeCommand(), prefetchCommand(), drainCommand(), explainCommand(), logsCommand(), reloadCommand(), planCommand())
	root.AddCommand(predictCommand(), jobsCommand(), placeCommand(), simCommand(), labCommand(), labInsideCommand())
	root.AddCommand(schemaCommand())
	addCompletion(root)
	return root
}

// textFlag makes a flag of a type that the fleet file uses, so that both read alike.
type textFlag struct {
	value encoding.TextUnmarshaler
	kind  string
	text  string
}

func (f *textFlag) String() string { return f.text }
func (f *textFlag) Type() string   { return f.kind }

func (f *textFlag) Set(text string) error {
	f.text = text
	return f.value.UnmarshalText([]byte(text))
}

func addTextFlag(c *cobra.Command, value encoding.TextUnmarshaler, name, kind, initial, usage string) {
	flag := &textFlag{value: value, kind: kind}
	if initial != "" {
		cobra.CheckErr(flag.Set(initial))
	}
	c.Flags().Var(flag, name, usage)
}

func addJSONFlag(c *cobra.Command) *bool {
	return c.Flags().Bool("json", false, "print the result as JSON")
}

func printJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

func onTerminal() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

func oneFleetFile(c *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one fleet file, as in `%s fleet.yaml`", c.CommandPath())
	}
	return nil
}
