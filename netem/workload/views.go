package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
)

const defaultCatalogue, viewBytesColumn = 10, table.Region + 1

// viewsLayout is a viewing log that may say how much each view took.
func viewsLayout() *table.Layout {
	layout, size := table.ViewingLog(), table.SizeColumn(sizeNames)
	size.Optional = true
	layout.Columns = append(layout.Columns, size)
	return layout
}

func (s Source) checkSizes() error {
	switch {
	case s.Size != 0 && s.Catalogue != 0:
		return errors.New("size and catalogue both set the size of titles; give one of them")
	case s.Size < 0 || s.Size > ccn.MaxObjectSize:
		return fmt.Errorf("a title cannot have %s; give a size of up to %s", s.Size, fleet.Size(ccn.MaxObjectSize))
	case s.SizeRange != 0 && !(1 <= s.SizeRange && s.SizeRange < math.MaxInt32):
		return fmt.Errorf("size_range cannot be %v; give the largest size over the smallest, as in 64", s.SizeRange)
	case !(0 <= s.Catalogue && s.Catalogue < math.MaxInt32):
		return fmt.Errorf("catalogue cannot be %v; give the size of all titles over the fleet's storage, as in 10", s.Catalogue)
	}
	return nil
}

// readViews makes each view a request for a title, at the edge that its
// region names or else at the user's own.
func (l *loader) readViews(seed uint64) {
	demand.Scan(l.rows, func(view demand.Row) {
		edge := l.edges.find(view.Region)
		if edge < 0 {
			edge = int32(xxh3.HashSeed(view.User, seed) % uint64(len(l.Edges)))
		}
		var size int64
		if l.rows.Has(viewBytesColumn) {
			size = l.rows.Size(viewBytesColumn)
		}
		l.request(edge, view.Title, size, titlePath)
	})
}

// titlePath gives a title a folder of its own, so that none is taken for the next
// segment of another.
func titlePath(item string) string { return pathOf("titles/" + item + "/video.mp4") }

// giveSizes draws each title's size from its name, so that the order of rows does not matter.
func (l *loader) giveSizes(source Source, storage int64, seed uint64) {
	shares, sum := make([]float64, len(l.Objects)), 0.0
	for i, o := range l.Objects {
		shares[i] = math.Pow(max(1, source.SizeRange), -rendezvous.Fraction(xxh3.HashStringSeed(o.Path, seed)))
		sum += shares[i]
	}
	largest := cmp.Or(float64(source.Size), cmp.Or(source.Catalogue, defaultCatalogue)*float64(storage)/sum)
	l.Notes = append(l.Notes, fmt.Sprintf("%s is a viewing log without sizes. Each view asks for a whole title, of up to %.4g MB.", l.rows.Name(), largest/1e6))
	for i, share := range shares {
		l.Objects[i].Bytes = int64(min(max(1, largest*share), ccn.MaxObjectSize))
	}
	for i := range l.Requests {
		l.Requests[i].Bytes = l.Objects[l.Requests[i].Object].Bytes
	}
}
