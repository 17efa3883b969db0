// Package replication decides where copies are worth making. It does no I/O.
//
// Every object has a home, which keeps the fleet's copy if it is worth its
// room. Data from there carries RepProb, the chance that a node on the way back
// tries to keep a copy too.
package replication

// DefaultTransitCost is the cost of a byte of transit, in average links.
const DefaultTransitCost = 8

// headroom is how many times the least valued chunk of a node a chunk must be
// worth before its Data is sure to be offered to the next node.
const headroom = 16

// RepProb is the strategy of the ViPeeR paper, with homes.
type RepProb struct {
	// Transit is what a byte from the origin costs, in the unit of link costs.
	Transit float64
}

// Gain returns what a copy at a node saves for each byte of a request: transit
// at the home, and elsewhere the way to the home.
func (s RepProb) Gain(atHome bool, costToHome float64) float32 {
	if atHome {
		return float32(s.Transit)
	}
	return float32(costToHome)
}

// CalcProb returns the RepProb for a chunk of some value, answered from a store
// whose least valued chunk has the value lowest.
func (RepProb) CalcProb(value, lowest float32) float32 {
	if value >= headroom*lowest {
		return 1
	}
	return value / (headroom * lowest)
}

// UpdateProba returns the RepProb that Data carries on from a node. One new copy
// on a path is enough.
func (RepProb) UpdateProba(repProb float32, cached bool) float32 {
	if cached {
		return 0
	}
	return repProb
}
