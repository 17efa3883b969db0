package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// Text returns the results as tables for a terminal.
func Text(r *experiment.Results) string {
	var lines []string
	for _, s := range studiesOf(r) {
		lines = append(lines, fmt.Sprintf("Workload %s: %s.", s.workload.Name, s.describe()), s.counted(), "")
		for _, t := range append(s.tables(), s.drawTables()...) {
			lines = append(lines, t.lines()...)
		}
	}
	for _, t := range linkTables(r) {
		lines = append(lines, t.lines()...)
	}
	for _, note := range notes(r) {
		lines = append(lines, "Note: "+note)
	}
	return strings.Join(append(lines, aboutSizes(r.Parameters), aboutSeeds(r.Parameters), ""), "\n")
}

// lines has words on the left of their columns and numbers on the right, which text/tabwriter cannot mix.
func (t table) lines() []string {
	lines := make([]string, 1+t.rows())
	for _, c := range t.Columns {
		cells, align := c.Words, -1
		if c.Numbers != nil {
			margins := widest(collect(c.Numbers, func(n number) string { return n.Margin }))
			cells, align = collect(c.Numbers, func(n number) string {
				return strings.TrimSuffix(fmt.Sprintf("%s %-*s", n.Mean, margins, n.Margin), strings.Repeat(" ", 1-min(1, margins)))
			}), 1
		}
		cells = append([]string{c.Heading}, cells...)
		width := widest(cells)
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("  %*s", align*width, cell)
		}
	}
	return slices.Concat([]string{t.Title}, collect(lines, func(line string) string { return strings.TrimRight(line, " ") }), []string{""})
}

func widest(cells []string) int { return slices.Max(collect(cells, utf8.RuneCountInString)) }
