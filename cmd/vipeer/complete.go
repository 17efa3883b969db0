package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/jobsim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
	"github.com/vipeer-cdn/vipeer/planner/place"
	"github.com/vipeer-cdn/vipeer/planner/predict"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
	"github.com/vipeer-cdn/vipeer/replication"
)

// addCompletion adds the command that prints a shell's script, and says what each
// argument and flag takes. It goes by the words that help shows for them.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	examples := map[string]string{
		"help":                  "vipeer help plan apply",
		"completion":            "source <(vipeer completion bash)",
		"completion bash":       "vipeer completion bash > ~/.local/share/bash-completion/completions/vipeer",
		"completion zsh":        `vipeer completion zsh > "${fpath[1]}/_vipeer"`,
		"completion fish":       "vipeer completion fish > ~/.config/fish/completions/vipeer.fish",
		"completion powershell": "vipeer completion powershell | Out-String | Invoke-Expression",
	}
	eachCommand(root, func(c *cobra.Command) {
		path := strings.TrimPrefix(c.CommandPath(), "vipeer ")
		if example, fromCobra := examples[path]; fromCobra {
			c.Example = "  " + example
			return
		}
		if c.ValidArgsFunction == nil && c.ValidArgs == nil {
			c.ValidArgsFunction = argumentsOf(c, path)
		}
		complete := func(flag *pflag.Flag) {
			_ = c.RegisterFlagCompletionFunc(flag.Name, valuesOf(flag, path)) // It fails if the flag has its own.
		}
		c.Flags().VisitAll(complete)
		c.PersistentFlags().VisitAll(complete)
	})
}

func eachCommand(c *cobra.Command, visit func(*cobra.Command)) {
	visit(c)
	for _, child := range c.Commands() {
		eachCommand(child, visit)
	}
}

func argumentsOf(c *cobra.Command, path string) cobra.CompletionFunc {
	words := strings.FieldsFunc(strings.ReplaceAll(c.Use, "--fleet FLEET", ""), func(r rune) bool { return r < 'A' || r > 'Z' })
	takes := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	switch {
	case path == "jobs step":
		return first(oneOf(namesOf(steps.All, func(s steps.Step) string { return string(s.Name) })...), cobra.NoFileCompletions)
	case path == "keys rotate":
		return first(oneOf("authority", "token"), cobra.NoFileCompletions)
	case takes("KIND"):
		return first(oneOf(namesOf(jobs.Kinds, func(k jobs.Kind) string { return k.Name })...), anyFile)
	case takes("FLEET"):
		return first(yamlFile, cobra.NoFileCompletions)
	case takes("NODE"):
		return nodeName()
	case takes("FILE", "LOG", "TRACE", "INSTANCE"):
		return anyFile
	}
	return cobra.NoFileCompletions
}

func valuesOf(flag *pflag.Flag, path string) cobra.CompletionFunc {
	switch takes, _ := pflag.UnquoteUsage(flag); {
	case flag.Name == "fleet":
		return yamlFile
	case takes == "FILE":
		return anyFile
	case takes == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case flag.Name == "node" || flag.Name == "via":
		return nodeName()
	}
	switch path + " --" + flag.Name {
	case "explain --edge":
		return nodeName(fleet.Edge)
	case "predict --method":
		return oneOf(strings.Split(predict.MethodNames(), ", ")...)
	case "place --method":
		return oneOf(strings.Split(place.MethodNames(), ", ")...)
	case "jobs sim --scheduler":
		return oneOf(append(schedule.Names(), "all")...)
	case "jobs sim --workload":
		return oneOf(jobsim.Workloads()...)
	}
	switch flag.Name {
	case "strategy":
		return oneOf(append(replication.Names(), "all")...)
	case "workload":
		return oneOf(workload.Kinds()...)
	case "eviction":
		return oneOf(string(fleet.ByValue), string(fleet.LRU))
	case "transport":
		return oneOf(string(fleet.QUIC), string(fleet.TLS))
	case "log-level":
		return oneOf("debug", "info", "warn", "error")
	case "log-format":
		return oneOf("text", "json")
	}
	return cobra.NoFileCompletions
}

var (
	anyFile  = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	yamlFile = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
)

// first completes the first argument in one way, and the rest in another.
func first(one, rest cobra.CompletionFunc) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return one(c, args, typed)
		}
		return rest(c, args, typed)
	}
}

// oneOf completes a name, or the last of several with commas between.
func oneOf(names ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndexByte(typed, ',')+1]
		for _, name := range names {
			if strings.HasPrefix(earlier+name, typed) {
				found = append(found, earlier+name)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// nodeName completes from the fleet file that the line names. With roles, it offers only their nodes.
func nodeName(roles ...fleet.Role) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		file, _ := c.Flags().GetString("fleet")
		if file == "" && len(args) > 0 {
			file = args[0]
		}
		var names []string
		if f, err := fleet.Load(file); err == nil {
			for _, n := range f.Nodes {
				if len(roles) == 0 || n.Is(roles...) {
					names = append(names, n.Name)
				}
			}
		}
		return oneOf(names...)(c, args, typed)
	}
}

func namesOf[T any](all []T, name func(T) string) (names []string) {
	for _, one := range all {
		names = append(names, name(one))
	}
	return names
}
