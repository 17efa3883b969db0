package replication

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// lce leaves a copy everywhere, as a tier of ordinary caches does.
type lce struct{ plain }

var _ = define("lce", definition{Direct, fleet.LRU, func(*Parameters) Admission { return lce{} }})

func (lce) Chance(Place, ccn.Field, Mark, bool) float32 { return 1 }
