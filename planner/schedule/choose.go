package schedule

import (
	"fmt"
	"strings"
)

// Default is the scheduler of those who name none.
const Default = "hfsp"

var schedulers = []struct {
	name  string
	build func(*Cluster, *settings) scheduler
}{
	{"hfsp", newHFSP},
	{"fifo", newFIFO},
	{"fair", newFair},
	{"capacity", newCapacity},
	{"hybrid", newHybrid},
	{"coshh", newCOSHH},
	{"acoshh", newAdvancedCOSHH},
	{"logistic", newLogistic},
	{"budget", newBudget},
	{"adsm", newADSM},
	{"random", newOblivious},
}

// Names returns the names of the schedulers, the default first.
func Names() (names []string) {
	for _, s := range schedulers {
		names = append(names, s.name)
	}
	return names
}

// New returns an empty Cluster with a scheduler, which is chosen by its name and any
// settings, as in "hfsp:preempt=wait".
func New(choice string, random Random) (*Cluster, error) {
	name, given, err := parseChoice(choice)
	if err != nil {
		return nil, err
	}
	for _, s := range schedulers {
		if s.name == name {
			c := newCluster(random)
			c.scheduler = s.build(c, given)
			c.settings = strings.Join(append([]string{name}, given.used...), ":")
			if err := given.check(name); err != nil {
				return nil, err
			}
			return c, nil
		}
	}
	return nil, fmt.Errorf("%q is no scheduler; use one of %s", name, strings.Join(Names(), ", "))
}
