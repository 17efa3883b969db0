package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/jobsim"
)

// A jobStudy shows a simulation of job schedulers.
type jobStudy struct{ *jobsim.Results }

type jobColumn struct {
	metric    jobsim.Metric
	heading   string
	dimension dimension
}

var jobTables = []struct {
	title   string
	columns []jobColumn
}{
	{"Sojourn time: from a job's arrival to its end, in seconds", []jobColumn{
		{jobsim.MeanSojourn, "mean", plain}, {jobsim.MedianSojourn, "median", plain}, {jobsim.P95Sojourn, "p95", plain}, {jobsim.MaxSojourn, "longest", plain},
	}},
	{"Mean sojourn by the size of the job, in seconds", []jobColumn{
		{jobsim.SmallSojourn, "small", plain}, {jobsim.MediumSojourn, "medium", plain}, {jobsim.LargeSojourn, "large", plain},
	}},
	{"Tasks", []jobColumn{
		{jobsim.MeanTask, "mean time (s)", plain}, {jobsim.Locality, "local maps", inPercent}, {jobsim.Suspensions, "suspended", counts},
	}},
	{"Workflows, with cost as a multiple of that on the slowest machines", []jobColumn{
		{jobsim.Makespan, "makespan (s)", plain}, {jobsim.Cost, "cost", plain}, {jobsim.Overrun, "over budget", inPercent},
	}},
}

func (s jobStudy) has(m jobsim.Metric) bool { return s.Summaries[0].Metrics[m].N > 0 }

func (s jobStudy) tables() (tables []table) {
	for _, spec := range jobTables {
		t := table{spec.title, []column{words("scheduler", s.Summaries, func(one jobsim.Summary) string { return one.Scheduler })}}
		for _, c := range spec.columns {
			if s.has(c.metric) {
				t.Columns = append(t.Columns, s.column(c))
			}
		}
		if len(t.Columns) > 1 {
			tables = append(tables, t)
		}
	}
	return tables
}

// column gives each number its own precision, as schedulers differ by powers of ten.
func (s jobStudy) column(c jobColumn) (whole column) {
	for _, one := range s.Summaries {
		cell := numbers(c.heading, c.dimension, []experiment.Estimate{one.Metrics[c.metric]})
		whole.Heading, whole.Numbers = cell.Heading, append(whole.Numbers, cell.Numbers...)
	}
	return whole
}

func (s jobStudy) describe() string {
	o := s.Options
	text := fmt.Sprintf("%s jobs of %s on ", humanize.Comma(int64(len(s.Summaries[0].Runs[0].Jobs))), filepath.Base(o.Workload))
	if o.Fluid {
		text += "one server that can be divided freely"
	} else {
		text += english.Plural(o.Cluster.Machines, "machine", "") + " with " + english.Plural(o.Cluster.Slots, "slot", "") + " each"
	}
	for _, detail := range []struct {
		format       string
		value, usual float64
	}{
		{", of %v types", float64(o.Cluster.Types), 1}, {", for %v users", float64(o.Cluster.Users), 1}, {", at a load of %v", o.Load, 0},
		{", with size errors of sigma %v", o.SizeError, 0}, {", with %v times the cheapest cost as budget", o.Budget, 0},
	} {
		if detail.value > detail.usual {
			text += fmt.Sprintf(detail.format, detail.value)
		}
	}
	return text + "."
}

func (s jobStudy) notes() []string {
	medium, large, unit := s.Options.ClassBounds()
	notes := []string{fmt.Sprintf("A job is medium from %v %s, and large from %v.", medium, unit, large)}
	if seeds := len(s.Options.Seeds); seeds > 1 {
		notes = append(notes, fmt.Sprintf("Figures are means over %d seeds, with 95%% confidence intervals.", seeds))
	}
	return notes
}

// JobsText returns the results of job schedulers as tables for a terminal.
func JobsText(r *jobsim.Results) string {
	s := jobStudy{r}
	lines := []string{s.describe(), ""}
	for _, t := range s.tables() {
		lines = append(lines, t.lines()...)
	}
	return strings.Join(slices.Concat(lines, s.notes(), []string{""}), "\n")
}

func (s jobStudy) page() page {
	p := page{
		Title: "Job schedulers on " + filepath.Base(s.Options.Workload), Intro: append([]string{s.describe()}, s.notes()...),
		Sections: []section{
			{"Sojourn times", []string{"Each curve is the share of the jobs that took at most so long, over all seeds. Further left is better."}, s.sojournFigures(), nil},
			{"Schedulers compared", nil, s.comparisons(), s.tables()},
		},
		Parameters: [][2]string{{"Workload", s.Options.Workload}, {"Seeds", list(s.Options.Seeds)}},
	}
	for _, one := range s.Summaries {
		p.Parameters = append(p.Parameters, [2]string{"Scheduler " + one.Scheduler, strings.ReplaceAll(one.Runs[0].Settings, ":", " ")})
	}
	return p
}

// runRows has a row for each run.
func (s jobStudy) runRows() [][]string {
	rows := [][]string{{"scheduler", "seed"}}
	var metrics []jobsim.Metric
	for _, spec := range jobTables {
		for _, c := range spec.columns {
			if s.has(c.metric) {
				metrics, rows[0] = append(metrics, c.metric), append(rows[0], string(c.metric))
			}
		}
	}
	for _, one := range s.Summaries {
		for _, run := range one.Runs {
			values := collect(metrics, func(m jobsim.Metric) string { return fixed(run.Values[m], -1) })
			rows = append(rows, append([]string{one.Scheduler, fmt.Sprint(run.Seed)}, values...))
		}
	}
	return rows
}

// jobRows has a row for each job of the first seed, with its sojourn under each scheduler.
func (s jobStudy) jobRows() [][]string {
	rows := [][]string{append([]string{"job", "arrival", "size", "class"}, s.Options.Schedulers...)}
	for i, j := range s.Summaries[0].Runs[0].Jobs {
		sojourns := collect(s.Summaries, func(one jobsim.Summary) string { return fixed(one.Runs[0].Jobs[i].Sojourn, -1) })
		rows = append(rows, append([]string{asText(j.Name), fixed(j.Arrival, -1), fixed(j.Size, -1), jobsim.Classes[j.Class]}, sojourns...))
	}
	return rows
}
