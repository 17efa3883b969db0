package workload

import (
	"bufio"
	"io"
	"slices"
	"strconv"

	"github.com/vipeer-cdn/vipeer/internal/table"
)

// Write writes the requests as CSV, from which Read gets the same ones, counted
// from the time of the first. Titles and Sessions are not written.
func (t *Trace) Write(w io.Writer) error {
	header, marks := "time,edge,object,bytes\n", func(Object) string { return "\n" }
	if slices.ContainsFunc(t.Objects, func(o Object) bool { return o.Live || o.Release }) {
		bit := map[bool]string{false: ",0", true: ",1"}
		header, marks = "time,edge,object,bytes,live,release\n", func(o Object) string { return bit[o.Live] + bit[o.Release] + "\n" }
	}
	edges := make([]string, len(t.Edges))
	for i, name := range t.Edges {
		edges[i] = "," + table.Cell(name) + ","
	}
	objects := make([]struct{ name, marks string }, len(t.Objects))
	out := bufio.NewWriterSize(w, 64<<10)
	row := []byte(header)
	for _, r := range t.Requests {
		o := &objects[r.Object]
		if o.name == "" {
			o.name, o.marks = table.Cell(textOf(t.Objects[r.Object].Path))+",", marks(t.Objects[r.Object])
		}
		if _, err := out.Write(row); err != nil {
			return err
		}
		row = append(append(strconv.AppendFloat(row[:0], r.Time, 'f', -1, 64), edges[r.Edge]...), o.name...)
		row = append(strconv.AppendInt(row, r.Bytes, 10), o.marks...)
	}
	_, _ = out.Write(row) // Flush has its error.
	return out.Flush()
}
