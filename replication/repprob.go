package replication

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// repProb is the strategy of the ViPeeR paper, with homes. A home keeps the fleet's
// copy if it is worth its room. Data from a store carries RepProb, the chance that
// a node on the way back tries to keep a copy too.
type repProb struct {
	plain
	// headroom is how many times the least valued chunk of a store a chunk must be
	// worth before its Data is sure to be offered to the next node.
	headroom      float32
	always, never bool // In place of the draw.
}

var _ = define("repprob", definition{ViaHome, fleet.ByValue, func(p *Parameters) Admission {
	draw := p.Choice("draw", "random", "always", "never")
	return &repProb{headroom: p.Number("headroom", 16), always: draw == "always", never: draw == "never"}
}})

// Answer is the paper's CalcProb. Its UpdateProba is plain's Onward.
func (s *repProb) Answer(_ ccn.Field, from Source) Mark {
	switch {
	case from.Origin || s.never:
		return Mark{}
	case s.always || from.Value >= s.headroom*from.Lowest:
		return Mark{RepProb: 1}
	}
	return Mark{RepProb: from.Value / (s.headroom * from.Lowest)}
}

func (*repProb) Chance(at Place, _ ccn.Field, m Mark, roomy bool) float32 {
	if at.Home || roomy {
		return 1
	}
	return m.RepProb
}
