package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

func loadFleet(file string) (*fleet.Fleet, error) {
	f, err := fleet.Load(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; `vipeer init %[1]s` writes one to start from", file)
	} else if err == nil {
		_, err = node.NewLayout(f)
	}
	if err == nil {
		if _, err = schedule.New(f.Scheduler, nil); err != nil {
			err = f.Refuse("scheduler", err)
		}
	}
	return f, err
}

func checkCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "check FLEET",
		Short:   "Check a fleet file, with the code that serve uses",
		Example: "  vipeer check fleet.yaml",
		Args:    oneFleetFile,
	}
	asJSON := addJSONFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		f, err := loadFleet(args[0])
		var geofeed *fleet.Geofeed
		if err == nil {
			geofeed, err = f.LoadGeofeed()
		}
		if faults, bad := errors.AsType[fleet.Faults](err); bad && *asJSON {
			return errors.Join(err, printJSON(c.OutOrStdout(), map[string]any{"ok": false, "faults": faults}))
		} else if err != nil {
			return err
		}
		notes := append(node.Notes(f, f.Names()), geofeed.Notes(f)...)
		if *asJSON {
			return printJSON(c.OutOrStdout(), map[string]any{"ok": true, "notes": notes, "fleet": f})
		}
		_, err = fmt.Fprintf(c.OutOrStdout(), "%s is valid: %s, %s, %s\n", args[0],
			count(len(f.Services), "service"), count(len(f.Nodes), "node"), count(len(f.Links), "link"))
		for _, note := range notes {
			c.PrintErrln("note:", note)
		}
		return err
	}
	return c
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

type initResult struct {
	File      string     `json:"file"`
	Written   bool       `json:"written"`
	Authority string     `json:"authority"`
	Token     string     `json:"token_file"`
	Nodes     []nodeKeys `json:"nodes"`
	Cluster   []string   `json:"nats_settings,omitempty"`
}

type nodeKeys struct {
	Name    string   `json:"name"`
	Folder  string   `json:"folder"`
	New     bool     `json:"new"`
	Revoked bool     `json:"revoked,omitempty"`
	Needs   []string `json:"also_needs,omitempty"`
}

func initCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "init FLEET",
		Short: "Make a fleet's keys, and a file to start from if there is none",
		Long: "Makes the fleet's authority, its admin token, and a key for each node that has none,\n" +
			"and says which files go where. Run it again after adding a node, or to have a\nnode's folder written again with the keys that it had.",
		Example: "  vipeer init fleet.yaml",
		Args:    oneFleetFile,
	}
	asJSON := addJSONFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		result, err := initFleet(args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(c.OutOrStdout(), result)
		}
		return result.print(tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0))
	}
	return c
}

func initFleet(file string) (*initResult, error) {
	result := &initResult{File: file}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, fleet.Starter, 0o644)); err != nil {
			return nil, err
		}
		result.Written = true
	}
	f, err := fleet.Load(file)
	if err != nil {
		return nil, err
	}
	issued, err := identity.Issue(f.StateDir(), f.Names())
	if err != nil {
		return nil, err
	}
	revoked := map[string]bool{}
	switch authority, err := identity.Open(f.StateDir(), f.Names()); {
	case errors.Is(err, identity.ErrNoAuthority): // Every node has its keys.
	case err != nil:
		return nil, err
	default:
		defer authority.Close()
		for _, m := range authority.Roll() {
			revoked[m.Name] = m.Revoked
		}
		if servers := outsideServers(f); servers != nil {
			if result.Cluster, err = control.WriteCluster(f.StateDir(), authority, servers); err != nil {
				return nil, err
			}
		}
	}
	result.Authority, result.Token = filepath.Join(f.StateDir(), identity.AuthorityDir), identity.TokenPath(f.StateDir())
	for _, name := range f.Names() {
		needs := slices.Compact(slices.Sorted(slices.Values(f.FilesOf(f.Node(name)))))
		result.Nodes = append(result.Nodes, nodeKeys{name, filepath.Join(f.StateDir(), name), slices.Contains(issued, name), revoked[name], needs})
	}
	return result, nil
}

// outsideServers returns those of a NATS cluster of the operator's own, or nil.
func outsideServers(f *fleet.Fleet) []string {
	if len(f.Control) == 0 || f.ControlHost() != nil {
		return nil
	}
	return f.Control
}

func (r *initResult) print(w *tabwriter.Writer) error {
	if r.Written {
		_, _ = fmt.Fprintf(w, "Wrote %s. Put your origin's URL in it.\n\n", r.File)
	}
	_, _ = fmt.Fprintln(w, "Each node needs the fleet file and these:")
	for _, n := range r.Nodes {
		keys := map[bool]string{true: "new keys", false: "keys kept"}[n.New]
		if n.Revoked {
			keys = "revoked; `vipeer keys renew " + n.Name + "` makes new keys"
		}
		_, _ = fmt.Fprintf(w, "  %s\t%s\t%s\n", n.Name, strings.Join(append([]string{n.Folder}, n.Needs...), ", "), keys)
	}
	if len(r.Cluster) > 0 {
		_, _ = fmt.Fprintf(w, "\nEach NATS server, 2.10 or later, needs the folder %s, and is started there, in the order of control:\n", filepath.Dir(r.Cluster[0]))
	}
	for _, file := range r.Cluster {
		_, _ = fmt.Fprintf(w, "  nats-server -c %s\n", filepath.Base(file))
	}
	if len(r.Cluster) > 0 {
		_, _ = fmt.Fprintln(w, "Servers that run already let in a new node once they have that folder again, and a SIGHUP.")
	}
	_, _ = fmt.Fprintf(w, "\nKeep %s private, and back it up. No node needs it; init and keys do.\n", r.Authority)
	_, _ = fmt.Fprintf(w, "Who purges, drains, prefetches or reloads needs its %s and authority.crt.\n", filepath.Base(r.Token))
	_, _ = fmt.Fprintf(w, "Start a node with `vipeer serve %s --node NAME`, or all of them here without --node.\n", r.File)
	return w.Flush()
}
