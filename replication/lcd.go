package replication

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// lcd leaves a copy down: one node nearer to the viewer than where it was found.
type lcd struct{ plain }

var _ = define("lcd", definition{Direct, fleet.LRU, func(*Parameters) Admission { return lcd{} }})

func (lcd) Answer(ccn.Field, Source) Mark                       { return Mark{RepProb: 1} }
func (lcd) Chance(_ Place, _ ccn.Field, m Mark, _ bool) float32 { return m.RepProb }
func (lcd) Onward(Mark, bool) Mark                              { return Mark{} }
