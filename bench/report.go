//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func formatSetup(facts []fact) string {
	text := "# Benchmark\n\n"
	for _, f := range facts {
		text += fmt.Sprintf("- %s: %s\n", f.Name, f.Value)
	}
	return text
}

func formatContest(c contest, runs []run) string {
	all := summarise(runs)
	text := fmt.Sprintf("\n## %s: %s\n\n%s\n\n%s", c.suite, c.name, c.about, formatMedians(c, all))
	if verdicts := c.judge(all); len(verdicts) > 0 {
		text += "\n" + formatVerdicts(verdicts)
	}
	return text
}

func formatMedians(c contest, all standings) string {
	rows := [][]string{{"Server"}}
	for _, m := range c.metrics {
		rows[0] = append(rows[0], m.heading)
	}
	for _, e := range c.entrants {
		row := []string{strings.TrimSpace(e.name + " " + e.remark)}
		i := slices.IndexFunc(all, func(s standing) bool { return s.server == e.name })
		for _, m := range c.metrics {
			cell := "failed"
			if i >= 0 {
				cell = all[i].format(m)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return formatTable(rows)
}

// format leaves blank what was not measured.
func (s standing) format(m metric) string {
	if value, measured := s.medians[m.key]; measured {
		return strconv.FormatFloat(value, 'f', m.decimals, 64)
	}
	return ""
}

func formatVerdicts(verdicts []verdict) string {
	rows := [][]string{{"Comparison", "Measured", "Target", "Met"}}
	for _, v := range verdicts {
		met := "**no**"
		if v.target == "" {
			met = ""
		} else if v.met {
			met = "yes"
		}
		rows = append(rows, []string{v.subject, v.measured, v.target, met})
	}
	return formatTable(rows)
}

// formatTable takes the first row as headings, and pads the cells so that the
// table also reads in a terminal.
func formatTable(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	rule := []string{strings.Repeat("-", widths[0])}
	for _, width := range widths[1:] {
		rule = append(rule, strings.Repeat("-", width-1)+":")
	}
	var text string
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		text += fmt.Sprintf("| %-*s |", widths[0], row[0])
		for i := 1; i < len(row); i++ {
			text += fmt.Sprintf(" %*s |", widths[i], row[i])
		}
		text += "\n"
	}
	return text
}
