package experiment

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// FormatVersion is the version of the file's format that this program reads.
const FormatVersion = 1

type file struct {
	Version    int           `yaml:"version"`
	Fleet      network       `yaml:"fleet"`
	Workload   *Workload     `yaml:"workload"`
	Workloads  []Workload    `yaml:"workloads"`
	Strategies Strategies    `yaml:"strategies"`
	Sizes      []Size        `yaml:"sizes"`
	Seeds      Seeds         `yaml:"seeds"`
	Warmup     *fleet.Share  `yaml:"warmup"`
	Failures   []sim.Failure `yaml:"failures"`
	Lab        Lab           `yaml:"lab"`
}

// Load reads and checks an experiment file. A fleet file stands for an experiment
// that has only defaults.
func Load(path string) (*Experiment, error) {
	text, err := fleet.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name an experiment file, or a fleet file such as `vipeer topo` makes", path)
	} else if err != nil {
		return nil, err
	}
	var f file
	document := fleet.Decode(path, text, &f)
	if !slices.ContainsFunc([]string{"fleet", "workload", "workloads", "strategies", "sizes", "seeds"}, document.Given) {
		network, err := fleet.Parse(path, text)
		if err != nil {
			return nil, err
		}
		return &Experiment{File: path, FleetName: path, Fleet: network}, nil
	}
	if err := document.Err(); err != nil {
		return nil, err
	}
	e, err := f.experiment(document)
	if err != nil {
		return nil, err
	}
	e.File = path
	return e, nil
}

func (f *file) experiment(document *fleet.Document) (*Experiment, error) {
	e := &Experiment{
		Workloads: f.Workloads, Strategies: f.Strategies, Sizes: f.Sizes, Seeds: f.Seeds,
		Warmup: f.Warmup, Failures: f.Failures, Lab: f.Lab,
	}
	if document.Given("version") && f.Version != FormatVersion {
		document.Fault("version", "this program reads version %d of the experiment file, not %d; upgrade it", FormatVersion, f.Version)
	}
	if f.Workload != nil && len(f.Workloads) > 0 {
		document.Fault("workload", "there are both workload and workloads; move this one into the list")
	} else if f.Workload != nil {
		e.Workloads = []Workload{*f.Workload}
	}
	for i, w := range e.Workloads {
		if w.Trace != "" && w.Trace != stdin {
			e.Workloads[i].Trace = document.Resolve(w.Trace)
		}
	}
	for i := range f.Failures {
		if path := fmt.Sprintf("failures[%d]", i); !document.Given(path + ".at") {
			document.Fault(path, "this failure has no time; add \"at: 30s\" or the like")
		}
	}
	if err := f.Fleet.load(e, document); err != nil {
		return nil, err
	}
	e.check(func(path string, err error) {
		if f.Workload != nil && path == "workloads[0]" {
			path = "workload"
		}
		for word := range strings.FieldsSeq(strings.ReplaceAll(err.Error(), ";", "")) { // Its line is that of any key that it names.
			if document.Given(path + "." + word) {
				path += "." + word
			}
		}
		document.Fault(path, "%v", err)
	})
	return e, document.Err()
}
