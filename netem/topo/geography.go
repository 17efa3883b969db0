package topo

import (
	"math"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

const (
	earthRadius = 6371.0 // In kilometres.
	// perKilometre is the time that light takes in fibre.
	perKilometre = 5 * time.Microsecond
	radians      = math.Pi / 180
)

// A place is in degrees.
type place struct{ latitude, longitude float64 }

// A vector points from the centre of the earth.
type vector [3]float64

func (p place) vector() vector {
	sin, cos := math.Sincos(p.latitude * radians)
	return vector{cos * math.Cos(p.longitude*radians), cos * math.Sin(p.longitude*radians), sin}
}

// distance returns whole kilometres along a great circle, and at least 1.
func distance(a, b *place) float64 {
	u, v := a.vector(), b.vector()
	chord := math.Hypot(math.Hypot(u[0]-v[0], u[1]-v[1]), u[2]-v[2])
	return max(1, math.Round(2*earthRadius*math.Asin(min(1, chord/2))))
}

func middle(places []*place) *place {
	var sum vector
	for _, p := range places {
		for i, part := range p.vector() {
			sum[i] += part
		}
	}
	return &place{math.Atan2(sum[2], math.Hypot(sum[0], sum[1])) / radians, math.Atan2(sum[1], sum[0]) / radians}
}

func (l *link) delay() fleet.Duration { return fleet.Duration(l.km) * fleet.Duration(perKilometre) }

// locate puts each site without coordinates in the middle of its neighbours, if
// two or more of those have some.
func (n *network) locate() {
	neighbours := n.neighbours()
	var located []*site
	for before := -1; len(located) > before; {
		before = len(located)
		for _, s := range n.where(func(s *site) bool { return s.place == nil }) {
			var around []*place
			for _, other := range neighbours[s] {
				if other.place != nil {
					around = append(around, other.place)
				}
			}
			if len(around) > 1 {
				s.place, located = middle(around), append(located, s)
			}
		}
	}
	if len(located) > 0 {
		n.note("Put in the middle of their neighbours, as they have no coordinates: %s.", listed(located))
	}
}

// measure gives links their lengths, or the median where an end has no place.
func (n *network) measure() {
	var lengths []float64
	for _, l := range n.links {
		if l.a.place != nil && l.b.place != nil {
			l.km = distance(l.a.place, l.b.place)
			lengths = append(lengths, l.km)
		}
	}
	if len(lengths) == 0 || len(lengths) == len(n.links) {
		return
	}
	usual := median(lengths)
	for _, l := range n.links {
		if l.km == 0 {
			l.km = usual
		}
	}
	n.note("Given links of the median length, %v km, as they have no coordinates: %s.", usual, listed(n.where(func(s *site) bool { return s.place == nil })))
}

// median returns the lower of two that are in the middle.
func median[T ~int | ~int64 | ~float64](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
