package place

import (
	"fmt"
	"math"
	"strings"
	"unicode"
)

// Limits of an instance.
const (
	MaxSites  = 2000
	MaxDemand = 50_000_000 // Entries.
	MaxPairs  = 1 << 31    // Sites times titles in demand.
	MaxNumber = 1e18       // Any cost, count, size or finite capacity.
)

// A Fault is what is wrong with an instance, and where, in the words of its file.
type Fault struct {
	Key     string // Such as "demand".
	Index   int    // In the list under Key; -1 for the whole list.
	Problem string
}

func (f *Fault) Error() string {
	if f.Index < 0 {
		return f.Key + " " + f.Problem
	}
	return fmt.Sprintf("%s[%d] %s", f.Key, f.Index, f.Problem)
}

func fault(key string, index int, format string, values ...any) error {
	return &Fault{key, index, fmt.Sprintf(format, values...)}
}

const numberRange = "use a number from 0 to 1e18"

func inRange(x float64) bool          { return x >= 0 && x <= MaxNumber }
func inRangeOrEndless(x float64) bool { return inRange(x) || math.IsInf(x, 1) }

// Check returns the first Fault of an instance, or nil.
func (in *Instance) Check() error {
	for _, check := range []func() error{in.checkSites, in.checkCosts, in.checkDemand, in.checkHeld} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (in *Instance) checkSites() error {
	if len(in.Sites) == 0 || len(in.Sites) > MaxSites {
		return fault("sites", -1, "has %d entries; list from 1 to %d sites", len(in.Sites), MaxSites)
	}
	names := map[string]bool{}
	for i, site := range in.Sites {
		switch {
		case site.Name == "":
			return fault("sites", i, "has no name; give it one")
		case strings.ContainsFunc(site.Name, unicode.IsControl):
			return fault("sites", i, "has a control character in its name %q; remove it", site.Name)
		case names[site.Name]:
			return fault("sites", i, "repeats the name %q; give each site its own", site.Name)
		case !inRange(site.Storage):
			return fault("sites", i, "has storage %v; %s", site.Storage, numberRange)
		case !inRangeOrEndless(site.Service):
			return fault("sites", i, "has service %v; %s, or null for no limit", site.Service, numberRange)
		}
		names[site.Name] = true
	}
	return nil
}

func (in *Instance) checkLength(key string, index, length int) error {
	if length != len(in.Sites) {
		return fault(key, index, "has length %d; give one entry for each site, %d in all", length, len(in.Sites))
	}
	return nil
}

func (in *Instance) checkSiteCosts(key string, costs []float64) error {
	for i, cost := range costs {
		if !inRange(cost) {
			return fault(key, i, "is %v; %s", cost, numberRange)
		}
	}
	return in.checkLength(key, -1, len(costs))
}

func (in *Instance) checkCosts() error {
	if err := in.checkSiteCosts("origin_cost", in.OriginCost); err != nil {
		return err
	}
	for i, row := range in.PeerCost {
		if err := in.checkLength("peer_cost", i, len(row)); err != nil {
			return err
		}
		for j, cost := range row {
			if !inRangeOrEndless(cost) {
				return fault("peer_cost", i, "has %v for site %d; %s, or null where it may not serve", cost, j, numberRange)
			}
		}
	}
	if len(in.FillCost) > 0 {
		if err := in.checkSiteCosts("fill_cost", in.FillCost); err != nil {
			return err
		}
	}
	return in.checkLength("peer_cost", -1, len(in.PeerCost))
}

func (in *Instance) checkDemand() error {
	for title, size := range in.Sizes {
		if !inRange(size) || size < 1/MaxNumber {
			return fault("sizes", title, "is %v; use a number from 1e-18 to 1e18", size)
		}
	}
	if len(in.Demand) > MaxDemand {
		return fault("demand", -1, "has %d entries; keep at most %d by leaving out the rarest titles", len(in.Demand), MaxDemand)
	}
	for i, d := range in.Demand {
		if d.Region < 0 || int(d.Region) >= len(in.Sites) {
			return fault("demand", i, "has region %d; regions are the sites, numbered from 0 to %d", d.Region, len(in.Sites)-1)
		} else if !inRange(d.Count) {
			return fault("demand", i, "has count %v; %s", d.Count, numberRange)
		} else if err := in.checkTitle("demand", i, d.Title); err != nil {
			return err
		}
	}
	if len(in.Demand)*len(in.Sites) > MaxPairs {
		if titles := len(demandedTitles(in.Demand)); titles*len(in.Sites) > MaxPairs {
			return fault("demand", -1, "has %d titles; with %d sites keep at most %d", titles, len(in.Sites), MaxPairs/len(in.Sites))
		}
	}
	return nil
}

func (in *Instance) checkTitle(key string, index int, title int32) error {
	if title < 0 {
		return fault(key, index, "has title %d; titles are numbered from 0", title)
	} else if len(in.Sizes) > 0 && int(title) >= len(in.Sizes) {
		return fault(key, index, "has title %d, but sizes ends at title %d; give every title a size", title, len(in.Sizes)-1)
	}
	return nil
}

func (in *Instance) checkHeld() error {
	if len(in.Held) == 0 {
		return nil
	}
	for site, titles := range in.Held {
		for _, title := range titles {
			if err := in.checkTitle("held", site, title); err != nil {
				return err
			}
		}
	}
	return in.checkLength("held", -1, len(in.Held))
}
