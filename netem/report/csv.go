package report

import (
	"bytes"
	"encoding/csv"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// CSV returns a row for each run, with every metric that any has.
func CSV(r *experiment.Results) []byte {
	known := map[experiment.Metric]experiment.Estimate{}
	for _, s := range r.Summaries {
		maps.Copy(known, s.Metrics)
	}
	metrics := slices.Sorted(maps.Keys(known))
	rows := [][]string{append([]string{"workload", "strategy", "size", "seed", "warmup"}, collect(metrics, func(m experiment.Metric) string { return string(m) })...)}
	for _, run := range r.Runs {
		row, values := []string{asText(run.Workload), asText(run.Strategy), run.Size.String(), strconv.FormatUint(run.Seed, 10), fixed(run.Warmup, -1)}, run.Values()
		rows = append(rows, append(row, collect(metrics, func(m experiment.Metric) string {
			if value, has := values[m]; has {
				return fixed(value, -1)
			}
			return ""
		})...))
	}
	return csvOf(rows)
}

func csvOf(rows [][]string) []byte {
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // A buffer does not fail.
	return text.Bytes()
}

// asText keeps a spreadsheet from taking a user's words for a formula.
func asText(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}
