package experiment

import (
	"errors"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A network is the path of a fleet file.
type network struct {
	file string
}

func (n *network) UnmarshalText(text []byte) error {
	n.file = string(text)
	return nil
}

func (n *network) load(document *fleet.Document) (name string, f *fleet.Fleet, err error) {
	if n.file == "" {
		document.Fault("fleet", "the experiment has no fleet; add \"fleet: fleet.yaml\"")
		return "", nil, document.Err()
	}
	name = document.Resolve(n.file)
	f, err = fleet.Load(name)
	if _, inFleet := errors.AsType[fleet.Faults](err); err != nil && !inFleet {
		document.Fault("fleet", "the fleet cannot be read: %v; give its path from the folder of this file", err)
		err = document.Err()
	}
	return name, f, err
}
