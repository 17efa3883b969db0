package schedule

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// nearestOf returns the first of n things with the least distance.
func nearestOf(n int, distance func(int) float64) (nearest int) {
	least := distance(0)
	for i := 1; i < n; i++ {
		if d := distance(i); d < least {
			nearest, least = i, d
		}
	}
	return nearest
}

// kMeans returns up to k centres, none of them unused, and the centre of each point.
// Each first centre is the point furthest from those before, so no luck is involved.
func kMeans(points [][]float64, k int) (centres [][]float64, member []int) {
	const mostRounds, apart = 20, 1e-6
	member = make([]int, len(points))
	assign := func() (changed bool) {
		for i, p := range points {
			nearest := nearestOf(len(centres), func(c int) float64 { return floats.Distance(centres[c], p, 2) })
			member[i], changed = nearest, changed || nearest != member[i]
		}
		return changed
	}
	offCentre := func(i int) float64 { return floats.Distance(centres[member[i]], points[i], 2) }
	for centres = [][]float64{points[0]}; len(centres) < k; assign() {
		furthest := nearestOf(len(points), func(i int) float64 { return -offCentre(i) })
		if offCentre(furthest) < apart {
			break
		}
		centres = append(centres, points[furthest])
	}
	for range mostRounds {
		if centres = means(points, member, len(centres)); !assign() {
			break
		}
	}
	used := slices.Compact(slices.Sorted(slices.Values(member)))
	for i := range member {
		member[i], _ = slices.BinarySearch(used, member[i])
	}
	return means(points, member, len(used)), member
}

// means leaves out the groups that have no point.
func means(points [][]float64, member []int, groups int) [][]float64 {
	sums, sizes := make([][]float64, groups), make([]float64, groups)
	for i, p := range points {
		g := member[i]
		if sizes[g]++; sums[g] == nil {
			sums[g] = make([]float64, len(p))
		}
		floats.Add(sums[g], p)
	}
	for g, sum := range sums {
		floats.Scale(1/sizes[g], sum)
	}
	return slices.DeleteFunc(sums, func(sum []float64) bool { return sum == nil })
}
