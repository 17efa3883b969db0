package replication

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// probCache is ProbCache, of Psaras, Chai and Pavlou. A node's chance is the room
// between it and the viewer, in windows of its own size, times the share of the
// path that the Data has come.
type probCache struct {
	plain
	window float32
}

var _ = define("probcache", definition{Direct, fleet.LRU, func(p *Parameters) Admission {
	return probCache{window: p.Number("window", 10)}
}})

// Its field, in an Interest: the nodes that it has passed, and their capacity.
// In Data: the nodes that the Interest had passed in the end.
const passed, room = 0, 1

func (probCache) Ask(at Place, field ccn.Field) ccn.Field {
	return ccn.Field{passed: field[passed] + 1, room: field[room] + at.Capacity}
}

func (probCache) Answer(asked ccn.Field, _ Source) Mark {
	return Mark{Field: ccn.Field{passed: asked[passed]}}
}

func (s probCache) Chance(at Place, asked ccn.Field, m Mark, _ bool) float32 {
	path := max(m.Field[passed], asked[passed]) // It may have joined another's Interest.
	return asked[room] / (s.window * at.Capacity) * (path - asked[passed] + 1) / path
}
