package steps

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

func popularityMap(c *Call) error {
	log, err := c.readLog(c.stdin())
	if err == nil {
		c.emitCounts(log, log.Views)
	}
	return err
}

func (c *Call) emitCounts(log *demand.Log, views []demand.View) {
	for _, count := range predict.CountByRegion(views) {
		c.emit(log.Regions[count.Region], log.Titles[count.Title], int64(count.Views))
	}
}

func popularityReduce(c *Call) error {
	regions := map[string]map[string]int64{}
	err := eachRow(c.In, 3, func(r *row) {
		region := r.text(0)
		if regions[region] == nil {
			regions[region] = map[string]int64{}
		}
		regions[region][r.text(1)] += r.number(2)
	})
	if err != nil {
		return err
	}
	type count struct {
		title string
		views int64
	}
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		var counts []count
		for title, views := range regions[region] {
			counts = append(counts, count{title, views})
		}
		slices.SortFunc(counts, func(a, b count) int {
			if a.views != b.views {
				return cmp.Compare(b.views, a.views)
			}
			return cmp.Compare(a.title, b.title)
		})
		for _, top := range counts[:min(len(counts), cmp.Or(c.Top, 500))] {
			c.emit(region, top.title, top.views)
		}
	}
	return nil
}
