package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

// A prediction is one run of `vipeer predict`.
type prediction struct {
	*cobra.Command
	at, fleetFile, region, user string
	methodNames                 []string
	top, steps                  int
	evaluate, backtest          bool
	horizon, period             fleet.Duration
	share                       fleet.Share
	reading                     demand.Options
	asJSON                      *bool

	methods  []predict.Method
	log      *demand.Log
	settings predict.Settings
}

func predictCommand() *cobra.Command {
	p := &prediction{Command: &cobra.Command{
		Use:   "predict LOG",
		Short: "List the titles most likely to be watched next",
		Long: "Prints titles, one a line, best first, from the views before --at alone. LOG is a viewing log\n" +
			"or an access log, or - for stdin. The methods are:\n  " + strings.ReplaceAll(predict.MethodNames(), "-region, ", "-region,\n  "),
		Example: `  vipeer predict views.csv --at 2024-03-01 --top 500
  vipeer predict access.log.gz --fleet fleet.yaml --region rennes --json
  vipeer predict ratings.dat --columns user,item,-,time --user 17 --top 10
  vipeer predict views.csv --evaluate
  vipeer predict views.csv --backtest --horizon 1d`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one log, as in `vipeer predict views.csv --top 100`")
			}
			return nil
		},
	}}
	flags := p.Flags()
	flags.SortFlags = false
	flags.StringVar(&p.at, "at", "", "the `TIME` to predict from, as Unix seconds or a date (default: the end of the log; its middle for --backtest)")
	flags.IntVar(&p.top, "top", 0, "list up to `K` titles (default 500, or 10 for a user)")
	flags.StringSliceVar(&p.methodNames, "method", nil, "the method's `NAME`, or several to compare (default forecast, or item-cf for a user)")
	flags.StringVar(&p.region, "region", "", "list titles for the region with this `NAME`")
	flags.StringVar(&p.user, "user", "", "list titles that the user with this `NAME` has not watched")
	addTextFlag(p.Command, &p.horizon, "horizon", "TIME", "", "how far ahead to look (default: from 1h to 7d, by the log's tempo; 7d for --backtest)")
	addTextFlag(p.Command, &p.period, "period", "TIME", "", "how far back the paper's methods look (default 7d, or the whole log for item-cf, user-cf and svd)")
	addTextFlag(p.Command, &p.share, "share", "SHARE", fmt.Sprint(predict.PaperShare), "what mix3 takes from popularity")
	flags.StringSliceVar(&p.reading.Columns, "columns", nil, "the log's columns, as `NAMES` in order with - for one to skip, or as NAME=HEADING")
	flags.StringVar(&p.fleetFile, "fleet", "", "the fleet `FILE` whose services map an access log's paths to titles")
	flags.BoolVar(&p.reading.SkipBad, "skip-bad", false, "count unreadable rows and list the first, in place of stopping")
	flags.BoolVar(&p.evaluate, "evaluate", false, "print the paper's tables of precision, recall and F-score")
	flags.BoolVar(&p.backtest, "backtest", false, "predict from --at and after each horizon, and print the share of views covered")
	flags.IntVar(&p.steps, "steps", 1000, "end a backtest after `N` horizons")
	p.asJSON = addJSONFlag(p.Command)
	p.RunE = func(_ *cobra.Command, args []string) error {
		if err := p.check(); err != nil {
			return err
		} else if err := p.read(args[0]); err != nil {
			return err
		} else if p.evaluate {
			return p.printTables()
		} else if p.backtest {
			return p.printBacktest()
		}
		return p.printTitles()
	}
	return p.Command
}

// check finds what is wrong with the flags before a long log is read.
func (p *prediction) check() error {
	given, compares := p.Flags().Changed, p.evaluate || p.backtest
	at, isTime := table.ParseTime(p.at)
	switch {
	case given("at") && !isTime:
		return fmt.Errorf("--at cannot be %.40q; write Unix seconds, or a date as in 2024-01-31 or 2024-01-31T20:15:00+01:00", p.at)
	case given("top") && p.top < 1 || p.steps < 1:
		return errors.New("--top and --steps are counts; give 1 or more")
	case given("horizon") && time.Duration(p.horizon) < time.Second || given("period") && time.Duration(p.period) < time.Second:
		return errors.New("--horizon and --period must be a second or more, as in 7d")
	case p.evaluate && p.backtest || given("user") && given("region") || compares && (given("user") || given("region")):
		return errors.New("--user, --region, --evaluate and --backtest ask for different things; give one of them")
	case given("steps") && !p.backtest:
		return errors.New("--steps is for a backtest; add --backtest")
	case len(p.methodNames) > 1 && !compares:
		return errors.New("a list has one method; to compare several, add --evaluate or --backtest")
	}
	p.settings = predict.Settings{At: int64(math.Floor(at)), Horizon: time.Duration(p.horizon), Period: time.Duration(p.period), Share: float64(p.share)}
	for _, name := range p.methodNames {
		method, err := predict.MethodNamed(name)
		if err != nil {
			return err
		} else if method.Scope == predict.ByRegion && !compares && !given("region") {
			return fmt.Errorf("%s has a list for each region; say which with --region", name)
		}
		p.methods = append(p.methods, method)
	}
	return nil
}

func (p *prediction) read(file string) (err error) {
	if p.fleetFile != "" {
		if p.reading.Fleet, err = fleet.Load(p.fleetFile); err != nil {
			return err
		}
	}
	p.reading.Note = func(text string) { p.PrintErrln("note:", text) }
	if p.log, err = demand.Read(file, p.reading); err != nil {
		return err
	} else if len(p.log.Views) == 0 {
		return fmt.Errorf("%s has no views; it needs rows with a user, a time, and an item or the path of a video", file)
	}
	first := p.log.Views[0].Time
	if end, strays := p.log.End(); !p.Flags().Changed("at") {
		if strays > 0 {
			p.PrintErrf("note: left out %s long after all others, which end at %s; to count them, give --at\n", count(strays, "view"), utcDate(end))
			p.log = p.log.Before(end)
		}
		if p.settings.At = end; p.backtest {
			p.settings.At = end - (end-first)/2
		}
	}
	if p.settings.At <= first {
		return fmt.Errorf("%s has no views before %s; its first is at %s, so give a later --at", file, utcDate(p.settings.At), utcDate(first))
	}
	return nil
}

func utcDate(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

// methodsOr returns the methods that were asked for, or else those that pass a test.
func (p *prediction) methodsOr(usual func(predict.Method) bool) []predict.Method {
	if p.methods != nil {
		return p.methods
	}
	return slices.DeleteFunc(slices.Clone(predict.Methods), func(m predict.Method) bool { return !usual(m) })
}

// audience returns whom the list is for.
func (p *prediction) audience() (scope predict.Scope, whom int32, err error) {
	if p.Flags().Changed("user") {
		if whom = p.log.User(demand.UserKey(p.user)); whom < 0 {
			err = fmt.Errorf("the log has no user %.80q; write the name as the log does", p.user)
		}
		return predict.ByUser, whom, err
	} else if p.Flags().Changed("region") {
		if whom = int32(slices.Index(p.log.Regions, p.region)); whom < 0 && slices.Equal(p.log.Regions, []string{""}) {
			err = errors.New("the log has no regions; name its column with --columns region=HEADING")
		} else if whom < 0 {
			err = fmt.Errorf("the log has no region %.80q; its first are %.80q", p.region, p.log.Regions[:min(len(p.log.Regions), 30)])
		}
		return predict.ByRegion, whom, err
	}
	return predict.National, 0, nil
}

func (p *prediction) printTitles() error {
	scope, whom, err := p.audience()
	if err != nil {
		return err
	}
	method, top := p.methodsOr(func(m predict.Method) bool { return m.Scope == scope })[0], cmp.Or(p.top, 500)
	if scope == predict.ByUser {
		top = cmp.Or(p.top, 10)
	}
	p.settings.Horizon = cmp.Or(p.settings.Horizon, predict.Horizon(p.log, p.settings.At))
	lists, err := method.Lists(p.log, scope, p.settings)
	if err != nil {
		return err
	}
	type entry struct {
		Title string  `json:"title"`
		Score float64 `json:"score"`
	}
	entries, text := []entry{}, strings.Builder{}
	for _, s := range lists(whom, top) {
		title := p.log.Titles[s.Title]
		if entries = append(entries, entry{title, s.Score}); strings.ContainsFunc(title, func(r rune) bool { return r < ' ' }) {
			title = fmt.Sprintf("%q", title) // It must stay on its line.
		}
		text.WriteString(title + "\n")
	}
	if len(entries) == 0 {
		p.PrintErrf("note: %s finds no title in the views before %s; try a longer --period, or another method\n", method.Name, utcDate(p.settings.At))
	}
	if *p.asJSON {
		return printJSON(p.OutOrStdout(), map[string]any{
			"method": method.Name, "at": p.settings.At, "horizon_seconds": p.settings.Horizon.Seconds(),
			"views": len(p.log.Before(p.settings.At).Views), "titles": entries,
		})
	}
	_, err = io.WriteString(p.OutOrStdout(), text.String())
	return err
}

func (p *prediction) printTables() error {
	// The forecast has no place here by default: the protocol hides views from all over the period.
	methods := p.methodsOr(func(m predict.Method) bool {
		return !strings.HasPrefix(m.Name, "forecast") && (m.Scope != predict.ByRegion || len(p.log.Regions) > 1)
	})
	tables := predict.Evaluate(p.log, methods, p.top, p.settings)
	if *p.asJSON {
		return printJSON(p.OutOrStdout(), map[string]any{"at": p.settings.At, "periods": tables})
	}
	w := tabwriter.NewWriter(p.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, t := range tables {
		_, _ = fmt.Fprintf(w, "The last %.4g days: %s with 10 titles or more, and %s in training\n", t.Days, count(t.Users, "user"), count(t.Titles, "title"))
		if len(t.Rows) > 0 {
			_, _ = fmt.Fprintln(w, "method\tlist\tthreshold\tmean list\tprecision\trecall\tF-score")
		}
		for _, r := range t.Rows {
			_, _ = fmt.Fprintf(w, "%s\t%d\t%g\t%.1f\t%.2f%%\t%.1f%%\t%.4f\n", r.Method, r.Size, r.Threshold, r.MeanSize, 100*r.Precision, 100*r.Recall, r.FScore)
		}
		_, _ = fmt.Fprintln(w)
	}
	return w.Flush()
}

func (p *prediction) printBacktest() error {
	methods := p.methodsOr(func(m predict.Method) bool { return m.Name == "forecast" || m.Name == "popularity" })
	p.settings.Horizon = cmp.Or(p.settings.Horizon, predict.Week)
	steps := predict.Backtest(p.log, methods, cmp.Or(p.top, 500), p.steps, p.settings)
	if len(steps) == 0 {
		return fmt.Errorf("the log ends less than %s after %s; give a shorter --horizon or an earlier --at", p.settings.Horizon, utcDate(p.settings.At))
	}
	var names []string
	for _, m := range methods {
		names = append(names, m.Name)
	}
	names, total := append(names, "hindsight"), predict.Total(steps)
	if *p.asJSON {
		return printJSON(p.OutOrStdout(), map[string]any{"methods": names, "steps": steps, "total": total})
	}
	w := tabwriter.NewWriter(p.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "from\tviews\t"+strings.Join(names, "\t"))
	line := func(from string, s predict.Step) {
		_, _ = fmt.Fprintf(w, "%s\t%d", from, s.Views)
		for method := range names {
			_, _ = fmt.Fprintf(w, "\t%.2f%%", 100*s.Share(method))
		}
		_, _ = fmt.Fprintln(w)
	}
	for _, s := range steps {
		line(utcDate(s.At), s)
	}
	line("all", total)
	return w.Flush()
}
