package replication

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// onPath is the plainest reading of the ViPeeR paper: no homes, and a RepProb that
// is a chunk's count of requests over the highest in its store.
type onPath struct{ plain }

var _ = define("onpath", definition{Direct, fleet.ByValue, func(*Parameters) Admission { return onPath{} }})

func (onPath) Answer(_ ccn.Field, from Source) Mark {
	if from.Origin || from.Value >= from.Highest {
		return Mark{RepProb: 1}
	}
	return Mark{RepProb: from.Value / from.Highest}
}

func (onPath) Chance(_ Place, _ ccn.Field, m Mark, roomy bool) float32 {
	if roomy {
		return 1
	}
	return m.RepProb
}
