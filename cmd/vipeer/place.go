package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/place"
	"github.com/vipeer-cdn/vipeer/planner/place/trial"
)

type placeFlags struct {
	place.Options
	score, experiment string
	columns           []string
	shrink            bool
	asJSON            *bool
}

func placeCommand() *cobra.Command {
	f := &placeFlags{}
	c := &cobra.Command{
		Use:   "place INSTANCE",
		Short: "Decide which titles each site stores",
		Long:  "Solves a placement instance, a JSON file or - for stdin. Ctrl-C prints the best so far.",
		Example: `  vipeer place week1.json --time 10s --json
  vipeer place week1.json --shrink --score week2.json
  vipeer place --experiment ratings.dat --columns user,item,-,time`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || len(args) == 0 && f.experiment == "" {
				return errors.New("name one instance, as in `vipeer place instance.json`")
			} else if len(f.columns) > 0 && f.experiment == "" {
				return errors.New("--columns is for the log of --experiment; leave it out")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := c.Flags()
	flags.StringVar((*string)(&f.Method), "method", string(place.Lagrangian), "the method's `NAME`: "+place.MethodNames())
	flags.DurationVar(&f.Time, "time", time.Minute, "the longest to search; 0 is no limit")
	flags.Uint64Var(&f.Seed, "seed", 1, "the seed of all random choices")
	flags.BoolVar(&f.PushRelabel, "push-relabel", false, "make ga and demes find fitness by the paper's slower algorithm")
	flags.BoolVar(&f.shrink, "shrink", false, "shrink regional demand toward the national before solving")
	flags.StringVar(&f.score, "score", "", "also score the placement on another `INSTANCE` with the same sites")
	flags.StringVar(&f.experiment, "experiment", "", "run the paper's experiment on a viewing `LOG`, in France or on the instance's sites")
	flags.StringSliceVar(&f.columns, "columns", nil, "the `NAMES` of the log's columns, where its header does not tell")
	f.asJSON = addJSONFlag(c)
	c.MarkFlagsMutuallyExclusive("experiment", "score")
	c.MarkFlagsMutuallyExclusive("experiment", "shrink")
	return c
}

func readInstance(name string) (*place.Instance, error) {
	file, err := table.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return place.Read(file.Name, file)
}

func (f *placeFlags) run(c *cobra.Command, args []string) (err error) {
	if f.PushRelabel && f.Method != place.Genetic && f.Method != place.Demes {
		return errors.New("--push-relabel is for --method ga or demes; leave it out")
	}
	sometimes := rate.Sometimes{Interval: 100 * time.Millisecond}
	f.Progress = func(p place.Progress) {
		sometimes.Do(func() {
			showProgress(fmt.Sprintf("Round %d: cost %.8g, lower bound %.8g", p.Round, p.Cost, p.LowerBound))
		})
	}
	var in, other *place.Instance
	if len(args) == 1 {
		if in, err = readInstance(args[0]); err != nil {
			return err
		}
	}
	if f.experiment != "" {
		return f.runExperiment(c, in)
	} else if f.score != "" {
		if other, err = readInstance(f.score); err != nil {
			return err
		} else if !slices.EqualFunc(in.Sites, other.Sites, func(a, b place.Site) bool { return a.Name == b.Name }) || len(in.Sizes) != len(other.Sizes) {
			return fmt.Errorf("%s has other sites or sizes than %s; list the same, in the same order", f.score, args[0])
		}
	}
	if f.shrink {
		if in, err = in.Shrunk(); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
	}
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt)
	defer stop()
	solution, err := place.Solve(ctx, in, f.Options)
	if showProgress(""); err != nil {
		return err
	}
	return f.print(c.OutOrStdout(), in, other, solution)
}

func (f *placeFlags) print(out io.Writer, in, other *place.Instance, s *place.Solution) error {
	number := func(x float64) string { return humanize.Commaf(math.Round(x*1e4) / 1e4) }
	origin, placement := in.Cost(nil), map[string][]int32{}
	result := map[string]any{
		"method": f.Method, "cost": s.Cost, "lower_bound": s.LowerBound, "all_from_origin": origin,
		"ending": s.Ending, "rounds": s.Rounds, "placement": placement,
	}
	text := fmt.Sprintf("Cost\t%s (%.4f of all from the origin)\n", number(s.Cost), s.Cost/cmp.Or(origin, 1))
	if f.Method == place.Lagrangian {
		text += fmt.Sprintf("Lower bound\t%s (gap %.2f%%)\n", number(s.LowerBound), 100*(s.Cost-s.LowerBound)/cmp.Or(s.Cost, 1))
	}
	if s.Rounds > 1 || s.Ending != place.Converged {
		text += fmt.Sprintf("Ended\t%s, after %s\n", s.Ending, count(s.Rounds, "round"))
	}
	if other != nil {
		cost, all := other.Cost(s.Placement), other.Cost(nil)
		result["score"] = map[string]float64{"cost": cost, "all_from_origin": all, "ratio": cost / cmp.Or(all, 1)}
		text += fmt.Sprintf("On %s\t%s (%.4f of all from the origin)\n", f.score, number(cost), cost/cmp.Or(all, 1))
	}
	text += "\nSITE\tTITLES\n"
	for i, site := range in.Sites {
		placement[site.Name] = s.Placement[i]
		text += fmt.Sprintf("%s\t%d\n", site.Name, len(s.Placement[i]))
	}
	return f.write(out, result, text)
}

func (f *placeFlags) runExperiment(c *cobra.Command, network *place.Instance) error {
	log, err := demand.Read(f.experiment, demand.Options{Columns: f.columns, Note: func(text string) { c.PrintErrln("note:", text) }})
	if err != nil {
		return err
	}
	result, err := trial.Run(c.Context(), log, network, f.Options)
	if showProgress(""); err != nil {
		return fmt.Errorf("%s: %w", f.experiment, err)
	}
	costs, served := "Cost, relative to centralised", "\nRequests served by the sites\tof"
	for _, scheme := range result.Schemes {
		costs, served = costs+"\t"+string(scheme), served+"\t"+string(scheme)
	}
	for _, row := range result.Rows {
		costs, served = costs+"\n"+row.Name, served+fmt.Sprintf("\n%s\t%.0f", row.Name, row.Requests)
		for i := range result.Schemes {
			costs, served = costs+fmt.Sprintf("\t%.3f", row.CostRatio[i]), served+fmt.Sprintf("\t%.0f", row.Served[i])
		}
	}
	return f.write(c.OutOrStdout(), result, costs+"\n"+served+"\n\nREC: recommendations. RT: the real next week. CP: sites cooperate.\n")
}

func (f *placeFlags) write(out io.Writer, result any, text string) error {
	if *f.asJSON {
		return printJSON(out, result)
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(columns, text)
	return errors.Join(err, columns.Flush())
}
