package jobsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/table"
)

// The limits of a trace.
const (
	MostTraceJobs = 1_000_000
	longestName   = 200
)

// A Trace is jobs in the form of SWIM, the workload suite of Chen and others.
type Trace struct {
	File string
	rows []traceRow // In the order of their arrivals.
}

type traceRow struct {
	name                            string
	arrival, input, shuffle, output float64
}

// shuffleCost is how much dearer a shuffled byte is than one that is read or written: it
// is written, sent and read. It is the value of the simulator of HFSP's authors.
const shuffleCost = 5

func (r traceRow) size() float64 { return r.input + shuffleCost*r.shuffle + r.output }

const (
	inputColumn = table.Time + 1 + iota
	shuffleColumn
	outputColumn
	nameColumn
)

// summaryNames are those of rows that spreadsheets add below a table.
var summaryNames = []string{"total", "totals", "grand total", "sum", "average", "mean"}

func traceLayout() *table.Layout {
	arrival := table.TimeColumn()
	arrival.Names = append([]string{"arrival", "arrivaltime", "arrived", "submit", "submittime", "submitted"}, arrival.Names...)
	return &table.Layout{
		Columns: []table.Column{
			table.Time:    arrival,
			inputColumn:   table.SizeColumn("input inputsize mapinput in"),
			shuffleColumn: table.SizeColumn("shuffle shufflesize mapoutput"),
			outputColumn:  table.SizeColumn("output outputsize reduceoutput out"),
			nameColumn:    table.Optional("name job jobid jobname newuniquejobid id"),
		},
		Unnamed: func(row [][]byte) []string {
			if len(row) < 6 { // Some of SWIM's traces go on with paths.
				return nil
			} else if _, ok := table.ParseTime(string(row[1])); !ok {
				return nil
			}
			return []string{"name", "arrival", "-", "input", "shuffle", "output"}
		},
	}
}

// ReadTrace reads a file, or stdin for "-". Columns are needed only for a file that has
// neither a header nor SWIM's order.
func ReadTrace(file string, columns []string) (*Trace, error) {
	rows, err := table.Open(file, columns, traceLayout())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t, size := &Trace{File: rows.Name()}, 0.0
	for rows.Next() {
		r := traceRow{
			string(rows.Text(nameColumn)), rows.Time(),
			float64(rows.Size(inputColumn)), float64(rows.Size(shuffleColumn)), float64(rows.Size(outputColumn)),
		}
		if len(t.rows) == MostTraceJobs {
			rows.Fail("the file has more than %d jobs, which is the limit; take a part of it", MostTraceJobs)
		} else if len(r.name) > longestName {
			rows.Fail("the name %.40q... has %d bytes; the limit is %d", r.name, len(r.name), longestName)
		} else if slices.Contains(summaryNames, strings.ToLower(strings.Trim(r.name, " :"))) {
			rows.Fail("the row %q looks like a summary, and would count as a job; remove it, or rename the job", r.name)
		} else if r.arrival < 0 {
			rows.Fail("the job arrives at %v; count the seconds from the start of the trace", r.arrival)
		}
		r.name, size = cmp.Or(r.name, fmt.Sprint("job", len(t.rows))), size+r.size()
		t.rows = append(t.rows, r)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	} else if len(t.rows) == 0 {
		return nil, fmt.Errorf("%s has no jobs; add a row for each", t.File)
	}
	slices.SortStableFunc(t.rows, func(a, b traceRow) int { return cmp.Compare(a.arrival, b.arrival) })
	const calendar = 1e8 // Later times are dates, and the trace starts with its first job.
	if start := t.rows[0].arrival; start > calendar {
		for i := range t.rows {
			t.rows[i].arrival -= start
		}
	}
	if size == 0 {
		return nil, fmt.Errorf("no job of %s has any bytes, so none has a size; fill in input, shuffle or output", t.File)
	} else if t.span() == 0 {
		return nil, fmt.Errorf("all jobs of %s arrive at its start, and sizes are scaled to the last arrival; let one come later", t.File)
	}
	return t, nil
}

func (t *Trace) span() float64 { return t.rows[len(t.rows)-1].arrival }

// secondsPerByte scales the jobs so that they keep some slots busy until the last arrival.
func (t *Trace) secondsPerByte(slots float64) float64 {
	total := 0.0
	for _, r := range t.rows {
		total += r.size()
	}
	return slots * t.span() / total
}

// jobs cuts the rows into tasks. A job that shuffles nothing writes its output from its maps.
func (t *Trace) jobs(busySlots float64) []job {
	scale := t.secondsPerByte(busySlots) / blockSeconds
	jobs := make([]job, len(t.rows))
	for i, r := range t.rows {
		j := job{name: r.name, arrival: r.arrival, mapWork: r.size() * scale, app: anyApp, replicas: 3}
		if r.shuffle > 0 {
			j.mapWork, j.reduceWork = r.input*scale, (r.size()-r.input)*scale
		}
		j.maps, j.reduces = max(1, tasksFor(j.mapWork, 1)), tasksFor(j.reduceWork, reduceBlocks)
		jobs[i] = j
	}
	return jobs
}
