package replication

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// hash shards one LRU cache over all nodes: only the home keeps a copy.
type hash struct{ plain }

var _ = define("hash", definition{ViaHome, fleet.LRU, func(*Parameters) Admission { return hash{} }})

func (hash) Chance(at Place, _ ccn.Field, _ Mark, _ bool) float32 {
	if at.Home {
		return 1
	}
	return 0
}
