// Package replication decides where copies are worth making. It does no I/O.
//
// A strategy has three parts, which can be chosen apart: the routing of Interests,
// the admission of the Data that comes back, and the eviction of each store. One
// file defines a strategy, for the daemon and the simulator alike; see probcache.go.
package replication

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// DefaultTransitCost is the cost of a byte of transit, in average links.
const DefaultTransitCost = 16

// The routings.
const (
	ViaHome = "home"   // To the object's home, and from there to a PoP.
	Direct  = "direct" // Straight to a PoP.
)

// A Place is how a node stands to an object.
type Place struct {
	Home bool
	// Saving is what a copy here saves for each byte of a request: transit at the
	// home, and elsewhere the way to the home. Without homes it is 1.
	Saving   float32
	Capacity float32 // Of the node, in bytes.
}

// A Source is where an Interest is answered.
type Source struct {
	Origin bool
	// In a store: the chunk's value, the lowest there, and the highest.
	Value, Lowest, Highest float32
}

// A Mark is what Data carries for the strategy.
type Mark struct {
	RepProb float32
	Field   ccn.Field
}

// An Admission decides which nodes on the way back try to keep a copy. Their stores
// still have the last word. Its methods are called from many goroutines.
type Admission interface {
	// Ask returns the field that an Interest carries on from a node.
	Ask(at Place, field ccn.Field) ccn.Field
	// Answer marks new Data, for an Interest that has arrived with a field.
	Answer(asked ccn.Field, from Source) Mark
	// Chance returns how likely a node is to try to keep Data. asked is the field
	// that it sent on, and roomy says that nothing would be evicted.
	Chance(at Place, asked ccn.Field, m Mark, roomy bool) float32
	// Onward returns the mark that Data carries on from a node.
	Onward(m Mark, cached bool) Mark
}

// plain is the Admission that marks nothing, for others to embed. They add Chance.
type plain struct{}

func (plain) Ask(_ Place, field ccn.Field) ccn.Field { return field }
func (plain) Answer(ccn.Field, Source) Mark          { return Mark{} }

// Onward lets one new copy on a path be enough.
func (plain) Onward(m Mark, cached bool) Mark {
	if cached {
		m.RepProb = 0
	}
	return m
}

// A definition is a strategy by default. Its admission goes by its name.
type definition struct {
	routing   string
	eviction  fleet.Eviction
	admission func(*Parameters) Admission
}

// definitions is filled before main starts, so that a strategy takes only its own file.
var definitions = map[string]definition{}

//
//nolint:unparam // The result lets a strategy's file call it in a declaration.
func define(name string, d definition) bool {
	definitions[name] = d
	return true
}

// Names returns the names of the strategies, the default first.
func Names() []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(definitions)), func(name string) bool { return name == fleet.DefaultStrategy })
	return slices.Insert(names, 0, fleet.DefaultStrategy)
}

// A Strategy is ready to use.
type Strategy struct {
	Admission
	Homes bool
	// Settings is the choice with all its defaults.
	Settings fleet.Caching
}

// New returns the strategy for a choice.
func New(c fleet.Caching) (Strategy, error) {
	c.Strategy = cmp.Or(c.Strategy, fleet.DefaultStrategy)
	c.Admission = cmp.Or(c.Admission, c.Strategy)
	for _, name := range []string{c.Strategy, c.Admission} {
		if _, known := definitions[name]; !known {
			return Strategy{}, fmt.Errorf("%q is no strategy; use one of %s", name, strings.Join(Names(), ", "))
		}
	}
	d := definitions[c.Strategy]
	c.Routing, c.Eviction = cmp.Or(c.Routing, d.routing), cmp.Or(c.Eviction, d.eviction)
	if c.Routing != ViaHome && c.Routing != Direct {
		return Strategy{}, fmt.Errorf("%q is no routing; use %s or %s", c.Routing, ViaHome, Direct)
	}
	p := &Parameters{given: c.Parameters, used: map[string]string{}}
	s := Strategy{Admission: definitions[c.Admission].admission(p), Homes: c.Routing == ViaHome, Settings: c}
	s.Settings.Parameters = p.used
	return s, p.check(c.Admission)
}
