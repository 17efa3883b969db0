package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func logsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "logs {--fleet FLEET | --state DIR} {--viewer ADDRESS | --session SID | --id ID}",
		Short: "Find a viewer's requests in the access logs of all nodes, and sum them up",
		Example: `  vipeer logs --fleet fleet.yaml --viewer 198.51.100.7 --since 15m
  vipeer logs --fleet fleet.yaml --session 6e2fb550 --from 2027-03-05T20:00:00+01:00 --problems
  vipeer logs --fleet fleet.yaml --id 8c1f0a6b5d3e2f47`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("vipeer logs takes no arguments; say whose requests to find with --viewer, --session or --id")
			}
			return nil
		},
	}
	var request operate.LogsRequest
	c.Flags().SortFlags = false
	c.Flags().StringVar(&request.Viewer, "viewer", "", "the viewer's IP `ADDRESS`, or a prefix")
	c.Flags().StringVar(&request.Session, "session", "", "the `SID` that the player sends in CMCD")
	c.Flags().StringVar(&request.ID, "id", "", "one response's X-Request-`ID`; also shows what other nodes did for it")
	addTextFlag(c, &request.Since, "since", "TIME", "", "look back this far (default 1h)")
	addTextFlag(c, (*unixTime)(&request.From), "from", "TIME", "", "in place of --since, the start of the span; in UTC unless it has a zone")
	addTextFlag(c, (*unixTime)(&request.Until), "until", "TIME", "", "the end of the span (default now)")
	c.Flags().BoolVar(&request.Problems, "problems", false, "list only what failed, was slow or was left, and stalls")
	addTextFlag(c, &request.Slow, "slow", "TIME", operate.DefaultSlow.String(), "the time to the header from which a response counts as slow")
	c.Flags().IntVar(&request.Limit, "limit", operate.DefaultLogLines, "list up to `N` lines; the summary counts all")
	flags := addOperateFlags(c, true)
	c.MarkFlagsOneRequired("viewer", "session", "id")
	c.RunE = func(c *cobra.Command, _ []string) error {
		client, err := flags.dial(c, "")
		if err != nil {
			return err
		}
		showProgress("Searching")
		r, err := client.Logs(c.Context(), request)
		if showProgress(""); err != nil {
			return err
		}
		err = flags.show(c, r, func(p printer) {
			printLogLines(p, r)
			printLogSummary(p, &r.Query, &r.Summary)
			printLogGaps(p, r)
		})
		if err == nil && !slices.ContainsFunc(r.Nodes, func(o operate.Outcome) bool { return o.State == operate.Done }) {
			err = errors.New("no node's log could be searched")
		}
		return err
	}
	return c
}

func printLogLines(p printer, r *operate.LogsResult) {
	day := ""
	for _, l := range r.Lines {
		began := l.Began().UTC()
		if date := began.Format(time.DateOnly); date != day {
			day = date
			p.line("%s UTC\tID\tNODE\tVIEWER\tSTATUS\tHEADER\tTOOK\tBYTES\tREQUEST", day)
		}
		viewer, status, header, size := l.Viewer, fmt.Sprint(l.Status, " ", l.Outcome), brief(l.Header), humanize.IBytes(uint64(l.Bytes.Total()))
		request := strings.TrimSpace(l.Method + " " + l.Path + " " + l.Range)
		if l.Interest {
			viewer, status, header, size = "-", "interest", "-", "-"
			request = fmt.Sprintf("chunk %d of %s, to the %s", l.Chunk, l.Path, l.Leg)
		}
		p.line("%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", began.Format("15:04:05.000"), inert(l.ID), inert(l.Node), inert(viewer), inert(status),
			header, brief(l.Took), size, strings.Join(slices.Concat([]string{inert(request)}, remarksOn(&r.Query, &l)), "  "))
	}
	if day != "" {
		p.line("")
	}
}

// remarksOn returns the hops of a line, the nearest first, and its problems.
func remarksOn(q *accesslog.Query, l *accesslog.Line) (remarks []string) {
	var hops []string
	for _, hop := range slices.Backward(l.Hops) {
		hops = append(hops, inert(hop.Node+" "+hop.Outcome+" "+brief(hop.Took)))
	}
	add := func(holds bool, remark string) {
		if holds {
			remarks = append(remarks, remark)
		}
	}
	add(len(hops) > 0, "["+strings.Join(hops, " > ")+"]")
	add(q.IsSlow(l), "SLOW")
	add(l.Late(), "LATE")
	add(l.Stalled, "STALLED")
	add(l.Error != "", "ERROR "+inert(l.Error))
	return remarks
}

func printLogSummary(p printer, q *accesslog.Query, s *accesslog.Summary) {
	p.line("%s from %s until %s.", count(int(s.Requests), "request"), accesslog.Stamp(q.From), accesslog.Stamp(q.Until))
	if s.Requests == 0 {
		return
	}
	p.line("  Served by\t%s", listCounts(s.Nodes))
	if len(s.Sessions) > 0 {
		p.line("  Sessions\t%s", listCounts(s.Sessions))
	}
	if total := s.Bytes.Total(); total > 0 {
		percent := func(part int64) float64 { return 100 * float64(part) / float64(total) }
		p.line("  Bytes\t%s: %.0f%% from the node's own store, %.0f%% from other nodes, %.0f%% from the origin",
			humanize.IBytes(uint64(total)), percent(s.Bytes.Cache), percent(s.Bytes.Peer), percent(s.Bytes.Origin))
	}
	p.line("  Longest\t%s to the header, %s to the end", brief(s.LongestHeader), brief(s.Longest))
	problem := func(label string, n int64, detail string) {
		if n == 0 {
			p.line("  %s\tnone", label)
		} else {
			p.line("  %s\t%d%s", label, n, detail)
		}
	}
	problem("Errors", s.Errors.Total(), ": "+listCounts(s.Errors))
	problem("Slow", s.Slow.Total(), fmt.Sprintf(" took %s or more to the header, most of it at or just behind %s", q.Slow, listCounts(s.Slow)))
	problem("Left", s.Left, " that the viewer did not wait for")
	if len(s.Sessions) > 0 || s.Late+s.Stalls > 0 { // Only a player with CMCD can tell.
		problem("Late", s.Late, " took longer to send than to play")
		problem("Stalls", s.Stalls, " that the player reported")
	}
}

// printLogGaps says what the result may lack. Nodes with the same reason share a line.
func printLogGaps(p printer, r *operate.LogsResult) {
	if !r.Cut.IsZero() {
		p.line("\nThe list is cut after %s; the summary counts all. See the rest with --from %s, or less with --problems.",
			count(len(r.Lines), "line"), accesslog.Stamp(r.Cut))
	}
	var reasons []string
	nodes := map[string][]string{}
	for _, o := range r.Nodes {
		for _, reason := range slices.Concat([]string{o.Error}, o.Notes) {
			if nodes[reason] = append(nodes[reason], o.Node); reason != "" && len(nodes[reason]) == 1 {
				reasons = append(reasons, reason)
			}
		}
	}
	if len(reasons) > 0 {
		p.line("\nRequests may be missing:")
	}
	for _, reason := range reasons {
		p.line("  %s: %s", strings.Join(nodes[reason], ", "), inert(reason))
	}
}

func listCounts(counts accesslog.Counts) string {
	var items []string
	for _, key := range counts.Keys() {
		items = append(items, fmt.Sprintf("%s (%d)", inert(key), counts[key]))
	}
	return strings.Join(items, ", ")
}

// inert quotes text that has more than plain ASCII, as viewers may have written it.
func inert(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return strconv.QuoteToASCII(text)
	}
	return text
}

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2fs", d.Seconds())
}
