package steps

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"unique"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// viewsMap reads a plan.Views from each line, and passes over those of another format.
func viewsMap(c *Call) error {
	return eachRow(c.In, 1, func(r *row) {
		var batch plan.Views
		if r.fault = json.Unmarshal(r.cells[0], &batch); batch.Format != plan.Format {
			return
		}
		for _, v := range batch.Views {
			if c.counts(v.Time) {
				c.emit(strconv.FormatUint(v.Viewer, 16), v.Time, v.Title, v.Edge, v.File, strconv.FormatBool(v.Part))
			}
		}
	})
}

func viewsReduce(c *Call) error {
	reports := map[string][]plan.View{}
	err := eachRow(c.In, 6, func(r *row) {
		name := func(i int) string { return unique.Make(r.text(i)).Value() }
		viewer := r.text(0)
		reports[viewer] = append(reports[viewer], plan.View{Time: r.number(1), Title: name(2), Edge: name(3), File: name(4), Part: string(r.cells[5]) == "true"})
	})
	if len(reports) > 0 {
		_, _ = c.out.WriteString("time_s,user,item,region,manifest\n")
	}
	for _, viewer := range slices.Sorted(maps.Keys(reports)) {
		for _, v := range demand.FromReports(reports[viewer]) {
			_, _ = c.out.Write(table.AppendRow(c.out.AvailableBuffer(), v.Time, viewer, v.Title, v.Edge, v.File))
		}
	}
	return err
}
