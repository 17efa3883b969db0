package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasAnExampleWhoseFlagsExist(t *testing.T) {
	root := rootCommand()
	eachCommand(root, func(c *cobra.Command) {
		if !c.Hidden && !strings.Contains(c.Example, c.CommandPath()) {
			t.Errorf("the help of %s has no example of it", c.CommandPath())
		}
		for _, example := range strings.Split(strings.ReplaceAll(c.Example, "\\\n", " "), "vipeer ")[1:] {
			example, _, _ = strings.Cut(example, "\n")
			example, _, _ = strings.Cut(example, " | ")
			used, words, err := root.Find(strings.Fields(example))
			if err != nil {
				t.Errorf("the example %q: %v", example, err)
			}
			for _, word := range words {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && used.Flag(strings.Split(name, "=")[0]) == nil {
					t.Errorf("the example %q has %s, which %s does not take", example, word, used.CommandPath())
				}
			}
		}
	})
}

func TestTheShellIsOfferedWhatFits(t *testing.T) {
	// An answer ends with 0 for any file, 4 for none, 8 for files with these endings, and 16 for folders.
	for line, want := range map[string]string{
		"check ":                              "yaml yml :8",
		"status --fleet ":                     "yaml yml :8",
		"store list --state ":                 ":16",
		"purge --from ":                       ":0",
		"purge --fleet FLEET ":                ":4",
		"serve --ram ":                        ":4",
		"serve FLEET --node l":                "local :4",
		"drain --fleet FLEET ":                "central regional local :4",
		"drain --fleet missing.yaml ":         ":4",
		"status --fleet FLEET --via r":        "regional :4",
		"store size --fleet FLEET --node c":   "central :4",
		"explain --fleet FLEET --edge ":       "local :4",
		"prefetch --fleet FLEET --node one,c": "one,central :4",
		"jobs run sim":                        "similarity :4",
		"jobs run similarity ":                ":0",
		"jobs step popularity-m":              "popularity-map :4",
		"jobs sim --scheduler fi":             "fifo :4",
		"predict --method item":               "item-cf :4",
		"place --method lag":                  "lagrangian :4",
		"sim --strategy lcd,a":                "lcd,all :4",
	} {
		var out strings.Builder
		root := rootCommand()
		root.SetArgs(strings.Split(cobra.ShellCompNoDescRequestCmd+" "+strings.ReplaceAll(line, "FLEET", "../../internal/fleet/starter.yaml"), " "))
		root.SetOut(&out)
		root.SetErr(io.Discard)
		if err := root.Execute(); err != nil || strings.Join(strings.Fields(out.String()), " ") != want {
			t.Errorf("%q is completed with %q and %v, not %q", line, &out, err, want)
		}
	}
}
