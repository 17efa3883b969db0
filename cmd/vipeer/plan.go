package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func planCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "plan --fleet FLEET",
		Short: "Plan which nodes keep which titles, and fill them off-peak",
		Long: "Makes a new version of the plan, from the fleet's views and announced titles, and shows what\n" +
			"it would change and save. Nothing changes until it is applied.",
		Example: `  vipeer plan --fleet fleet.yaml
  vipeer plan apply --fleet fleet.yaml
  vipeer plan status --fleet fleet.yaml`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q is not apply, rollback, status, announce or import; name a fleet file with --fleet", args[0])
			}
			return nil
		},
	}
	flags := addOperateFlags(c, true)
	var request operate.MakeRequest
	addTextFlag(c, &request.Time, "time", "DURATION", "1m", "the most that the solver takes")
	c.Flags().IntVar(&request.Generations, "demes", 0, "place by Dynamic Demes, with up to so many `GENERATIONS`, in place of the default method")
	c.MarkFlagsMutuallyExclusive("time", "demes")
	apply, now := c.Flags().Bool("apply", false, "apply the new plan"), addNowFlag(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		if *now && !*apply {
			return errors.New("--now is for a plan that is applied; add --apply")
		}
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		began := time.Now()
		var result struct {
			*operate.Preview
			Applied *operate.ApplyResult `json:"applied,omitempty"`
		}
		result.Preview, err = client.Make(c.Context(), request, func(p *operate.Preview) {
			showProgress(fmt.Sprintf("%s is forecasting, reading titles and placing them (%v)", p.Planner, time.Since(began).Round(time.Second)))
		})
		if showProgress(""); err == nil && *apply {
			result.Applied, err = client.Apply(c.Context(), operate.ApplyRequest{Version: &result.Version, Now: *now})
		}
		if err != nil {
			return err
		}
		return flags.show(c, result, func(p printer) {
			if printPreview(p, result.Preview); result.Applied != nil {
				printApplied(p, result.Applied)
			} else {
				p.line("Nothing has changed; `vipeer plan apply` puts it in force.")
			}
		})
	}
	c.AddCommand(applyCommand(false), applyCommand(true), planStatusCommand(), announceCommand(), importCommand())
	return c
}

func addNowFlag(c *cobra.Command) *bool {
	return c.Flags().Bool("now", false, "fill it without waiting for the window")
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func printPreview(p printer, v *operate.Preview) {
	const mostListed = 30
	p.line("Plan %d, from %s: %s, %s in all.\n", v.Version, count(v.Views, "view"), count(v.Titles, "title"), size(v.Bytes))
	if len(v.Changes) > 0 {
		p.line("  TITLE\tSIZE\tVIEWS\tCHANGE")
	}
	for _, c := range v.Changes[:min(len(v.Changes), mostListed)] {
		change := strings.Join(append([]string{""}, c.Added...), " +") + strings.Join(append([]string{""}, c.Removed...), " -")
		p.line("  %s\t%s\t%.0f\t%s", c.Folder, size(c.Bytes), c.Views, strings.TrimSpace(change))
	}
	if more := len(v.Changes) + v.More - mostListed; more > 0 {
		p.line("  and %d more", more)
	}
	for _, note := range v.Notes {
		p.line("  %s", note)
	}
	if v.ViewBytes == 0 {
		p.line("No title is expected to be watched enough. Views come from trackers and edges, `plan import` and `plan announce`.")
		return
	}
	p.line("\nTo fill: %s, of which at most %s from the origin.", size(v.FillBytes), size(v.OriginBytes))
	p.line("Expected in %.0f hours: %s for viewers, of which %s is planned.", v.Hours, size(v.ViewBytes), size(v.CoveredBytes))
	p.line("Cost with the fills: %.0f%% of serving all from the origin; %.0f%% under the plan in force.", 100*v.Cost, 100*v.CostBefore)
}

func printApplied(p printer, r *operate.ApplyResult) {
	switch {
	case r.Version == 0:
		p.line("No plan is in force. Told:")
	case time.Until(r.Fills) > time.Second:
		p.line("Plan %d is in force, and is filled from %s. Told:", r.Version, r.Fills.Format("Mon 15:04 MST"))
	default:
		p.line("Plan %d is in force, and is being filled. Told:", r.Version)
	}
	p.outcomes(r.Nodes, "no answer; it catches up when it is back")
	if r.Scheduled {
		p.line("The next plan by the schedule takes its place. To keep it, remove planning.every from the fleet file and reload.")
	}
}

func applyCommand(back bool) *cobra.Command {
	c := &cobra.Command{
		Use: "apply --fleet FLEET [VERSION]", Short: "Put the latest plan in force, or that version; 0 is none",
		Example: "  vipeer plan apply --fleet fleet.yaml --now", Args: cobra.MaximumNArgs(1),
	}
	if back {
		c = &cobra.Command{
			Use: "rollback --fleet FLEET", Short: "Go back to the plan that was in force before",
			Example: "  vipeer plan rollback --fleet fleet.yaml", Args: noArguments,
		}
	}
	flags, now := addOperateFlags(c, true), addNowFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		request := operate.ApplyRequest{Back: back, Now: *now}
		if len(args) > 0 {
			version, err := strconv.Atoi(args[0])
			if request.Version = &version; err != nil {
				return fmt.Errorf("%q is no version; `vipeer plan status` lists them", args[0])
			}
		}
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		result, err := client.Apply(c.Context(), request)
		if err != nil {
			return err
		}
		return errors.Join(flags.show(c, result, func(p printer) { printApplied(p, result) }), failures(result.Nodes, operate.Failed))
	}
	return c
}

func planStatusCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "status --fleet FLEET", Short: "Show the plans, and how far the one in force is filled",
		Example: "  vipeer plan status --fleet fleet.yaml --titles", Args: noArguments,
	}
	flags, titles := addOperateFlags(c, false), c.Flags().Bool("titles", false, "list every planned title")
	c.RunE = func(c *cobra.Command, _ []string) error {
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		status, err := client.PlanStatus(c.Context())
		if err != nil {
			return err
		}
		return flags.show(c, status, func(p printer) {
			p.line("Planner: %s. Fill window: %s.", cmp.Or(status.Planner, "none leads"), status.Window)
			printVersions(p, &status.State)
			printFills(p, status, *titles)
		})
	}
	return c
}

func printVersions(p printer, state *plan.State) {
	if len(state.Plans) > 0 {
		p.line("\nPLAN\tMADE\tTITLES\tSIZE\t")
	}
	for _, s := range state.Plans {
		p.line("%d\t%s\t%d\t%s\t%s", s.Version, s.Made.Format("2006-01-02 15:04 MST"), s.Titles, size(s.Bytes), map[bool]string{true: "in force"}[s.Version == state.Version()])
	}
	if state.Version() == 0 {
		p.line("\nNo plan is in force.")
	}
	if len(state.Announced) > 0 {
		p.line("\nANNOUNCED\tRELEASE")
	}
	for _, x := range state.Announced {
		p.line("%s\t%s", x.Folder+x.File, x.Release.Format("2006-01-02 15:04 MST"))
	}
}

func printFills(p printer, status *operate.PlanStatus, titles bool) {
	if len(status.Nodes) > 0 {
		p.line("\nNODE\tTITLES\tREADY\tNOTES")
	}
	for _, n := range status.Nodes {
		if n.Silent {
			n.Faults = []string{"it does not report"}
		}
		p.line("%s\t%d of %d\t%s of %s\t%s", n.Node, n.Ready, n.Titles, size(n.ReadyBytes), size(n.Bytes), strings.Join(n.Faults, "; "))
	}
	if titles && len(status.Titles) > 0 {
		p.line("\nTITLE\tSIZE\tVIEWS\tPLANNED ON\tREADY ON")
		for _, t := range status.Titles {
			p.line("%s\t%s\t%.0f\t%s\t%s", t.Folder, size(t.Bytes), t.Views, strings.Join(t.Nodes, ","), strings.Join(t.Ready, ","))
		}
	}
}
