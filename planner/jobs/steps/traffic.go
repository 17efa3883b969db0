package steps

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/table"
)

// traffic is requests, failed ones, and the bytes from the cache, peers and the origin.
type traffic [5]int64

// A sheet has the traffic of each period and node.
type sheet map[[2]string]*traffic

func (s sheet) add(period, node string, more traffic) {
	key := [2]string{period, node}
	if s[key] == nil {
		s[key] = &traffic{}
	}
	for i, sum := 0, s[key]; i < len(more); i++ {
		sum[i] += more[i]
	}
}

func (s sheet) each(visit func(key [2]string, t *traffic)) {
	for _, key := range slices.SortedFunc(maps.Keys(s), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		visit(key, s[key])
	}
}

func trafficMap(c *Call) error {
	file, err := c.stdin()
	if err != nil {
		return err
	} else if _, empty := begins(file); empty {
		return nil
	}
	rows, err := table.NewReader(file, c.Reading.Columns, table.TrafficLog())
	if err != nil {
		return err
	}
	sums, every := sheet{}, cmp.Or(time.Duration(c.Every), time.Hour)
	var period time.Time
	var name string
	for c.Reading.Begin(rows); rows.Next(); {
		when := time.Unix(int64(math.Floor(rows.Time())), 0).UTC()
		if !when.Truncate(every).Equal(period) {
			period, name = when.Truncate(every), when.Truncate(every).Format(time.RFC3339)
		}
		t := traffic{1, 0, rows.Size(table.CacheBytes), rows.Size(table.PeerBytes), rows.Size(table.OriginBytes)}
		if string(rows.Text(table.Outcome)) == "failed" {
			t[1] = 1
		}
		if c.counts(when.Unix()) && rows.Err() == nil {
			sums.add(name, string(rows.Text(table.Node)), t)
		}
	}
	if err := c.Reading.End(rows); err != nil {
		return err
	}
	sums.each(func(key [2]string, t *traffic) { c.emit(key[0], key[1], t[0], t[1], t[2], t[3], t[4]) })
	return nil
}

func trafficReduce(c *Call) error {
	sums := sheet{}
	err := eachRow(c.In, 7, func(r *row) {
		sums.add(r.text(0), r.text(1), traffic{r.number(2), r.number(3), r.number(4), r.number(5), r.number(6)})
	})
	sums.each(func(key [2]string, t *traffic) {
		c.emit(key[0], key[1], t[0], t[1], t[2], t[3], t[4], rounded(float64(t[2]+t[3])/float64(max(1, t[2]+t[3]+t[4]))))
	})
	return err
}
