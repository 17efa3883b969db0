package experiment

import (
	"errors"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/topo"
)

// A network is the path of a fleet file, or else what `vipeer topo` is given to make one.
type network struct {
	Topo         string `yaml:"topo"`
	topo.Options `yaml:",inline"`
	file         string
}

func (n *network) UnmarshalText(text []byte) error {
	n.file = string(text)
	return nil
}

// load gives an experiment its fleet.
func (n *network) load(e *Experiment, document *fleet.Document) (err error) {
	if n.Topo != "" {
		made, err := n.make(document)
		if err != nil {
			document.Fault("fleet", "%v", err)
			return document.Err()
		}
		e.FleetName, e.Fleet, e.FleetNotes = "topo "+n.Topo, made.Fleet, made.Notes
		return nil
	} else if n.file == "" {
		document.Fault("fleet", "the experiment has no fleet; add \"fleet: fleet.yaml\", or \"fleet: {topo: tree}\" to generate one")
		return document.Err()
	}
	e.FleetName = document.Resolve(n.file)
	e.Fleet, err = fleet.Load(e.FleetName)
	if _, inFleet := errors.AsType[fleet.Faults](err); err != nil && !inFleet {
		document.Fault("fleet", "the fleet cannot be read: %v; give its path from the folder of this file", err)
		return document.Err()
	}
	return err
}

func (n *network) make(document *fleet.Document) (*topo.Result, error) {
	if generate := map[string]func(topo.Options) (*topo.Result, error){"tree": topo.Tree, "france": topo.France}[strings.ToLower(n.Topo)]; generate != nil {
		return generate(n.Options)
	}
	return topo.Read(document.Resolve(n.Topo), n.Options)
}
