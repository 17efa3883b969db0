package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner/demand"
)

func announceCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "announce --fleet FLEET URL",
		Short: "Tell the planner of a title before anybody has watched it",
		Long: "Has the next plans place a title, named by its manifest, until a day after its release. It must\n" +
			"be at the origin by then. For a title in both DASH and HLS, announce both.",
		Example: `  vipeer plan announce --fleet fleet.yaml /vod/final/manifest.mpd --at "2027-03-05T20:00:00+01:00"`,
		Args:    oneArgument("manifest", "/vod/film/manifest.mpd"),
	}
	flags := addOperateFlags(c, true)
	var request operate.AnnounceRequest
	var at unixTime
	addTextFlag(c, &at, "at", "TIME", "", "that of its release, in UTC unless it has an offset (default now)")
	c.Flags().Float64Var(&request.Views, "views", 0, "how many to expect on its first day (default as many as the most watched title)")
	c.Flags().BoolVar(&request.Withdraw, "withdraw", false, "take the announcement back")
	c.RunE = func(c *cobra.Command, args []string) (err error) {
		if request.URL = args[0]; at != 0 {
			request.Release = time.Unix(int64(at), 0).UTC()
		}
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		x, err := client.Announce(c.Context(), request)
		if err != nil {
			return err
		}
		return flags.show(c, x, func(p printer) {
			if request.Withdraw {
				p.line("%s is no longer announced.", x.Folder)
			} else {
				p.line("%s is announced for %s. The next plan counts on it.", x.Folder, x.Release.Format("2006-01-02 15:04 MST"))
			}
		})
	}
	return c
}

func importCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "import --fleet FLEET LOG",
		Short: "Add the views of a viewing log or an access log to the fleet's",
		Long: "Reads a log as `vipeer predict` does. Its items are paths, or the names of folders in the\n" +
			"first service. Importing one log twice counts its views once.",
		Example: "  vipeer plan import --fleet fleet.yaml /var/log/nginx/access.log.2.gz",
		Args:    oneArgument("log", "access.log"),
	}
	flags := addOperateFlags(c, true)
	var options demand.Options
	c.Flags().StringSliceVar(&options.Columns, "columns", nil, "the log's `COLUMNS`, as in user,item,-,time")
	c.Flags().BoolVar(&options.SkipBad, "skip-bad", false, "count the rows that cannot be read, and go on")
	c.RunE = func(c *cobra.Command, args []string) error {
		options.Note = func(text string) { c.PrintErrln("note:", text) }
		client, err := flags.dial(c, "")
		if err == nil && flags.fleet == "" {
			err = errors.New("views are for a fleet that has a planner; name its file with --fleet")
		} else if err == nil {
			options.Fleet, err = loadFleet(flags.fleet)
		}
		if err != nil {
			return err
		}
		log, err := demand.Read(args[0], options)
		if err != nil {
			return err
		}
		var total operate.ImportResult
		err = eachBatch(log, options.Fleet, func(batch plan.Views) error {
			result, err := client.Import(c.Context(), batch)
			total = operate.ImportResult{Imported: total.Imported + result.Imported, Expired: total.Expired + result.Expired, Future: total.Future + result.Future}
			showProgress(fmt.Sprintf("%d of %d views", total.Imported+total.Expired, len(log.Views)))
			return err
		})
		if showProgress(""); err != nil {
			return err
		}
		return flags.show(c, total, func(p printer) {
			if p.line("Imported %s of %s.", count(total.Imported, "view"), count(len(log.Titles), "title")); total.Expired > 0 {
				p.line("Left out %d that are older than the retention, %.0f days.", total.Expired, time.Duration(options.Fleet.Planning.Retention).Hours()/24)
			}
			if total.Future > 0 {
				p.line("Left out %d that lie in the future; check the log's times.", total.Future)
			}
		})
	}
	return c
}

func eachBatch(log *demand.Log, f *fleet.Fleet, send func(plan.Views) error) error {
	const atOnce = 20_000
	titles := make([]plan.View, len(log.Titles))
	for i, title := range log.Titles {
		if !strings.HasPrefix(title, "/") {
			title = f.Services[0].EdgePath() + strings.TrimSuffix(title, "/") + "/"
		}
		s, rest := f.ServiceOf(title)
		if s == nil {
			return fmt.Errorf("nothing was imported: %.200q is in no service of the fleet", log.Titles[i])
		}
		folder, _ := s.TitleOf(rest)
		titles[i] = plan.View{Title: s.EdgePath() + folder, File: rest[len(folder):]}
	}
	for views := range slices.Chunk(log.Views, atOnce) {
		batch := plan.Views{Format: plan.Format}
		for _, v := range views {
			view := titles[v.Title]
			view.Time, view.Viewer, view.Edge = v.Time, log.KeyOf(v.User), log.Regions[v.Region]
			batch.Views = append(batch.Views, view)
		}
		if err := send(batch); err != nil {
			return err
		}
	}
	return nil
}
