//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// suites are in the order in which they run.
var suites = []struct {
	name     string
	contests func(options) ([]contest, error)
}{
	{"mix", mixContests}, {"hits", hitContests}, {"https", httpsContests}, {"paths", pathContests}, {"manifests", manifestContests},
	{"tokens", tokenContests}, {"misses", missContests}, {"hops", hopContests}, {"overload", overloadContests}, {"links", linkContests},
	{"crowd", crowdContests}, {"live", liveContests}, {"commands", commandContests}, {"transit", transitContests},
}

func suiteNames() (names list) {
	for _, s := range suites {
		names = append(names, s.name)
	}
	return names
}

// plan returns the contests that the options pick, with only the chosen servers.
func plan(o options) ([]contest, error) {
	if err := checkServerNames(o.servers); err != nil {
		return nil, err
	}
	var picked []contest
	for _, name := range o.suites {
		i := slices.Index(suiteNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("-suites: no suite %q; use %s", name, strings.Join(suiteNames(), ", "))
		}
		contests, err := suites[i].contests(o)
		if err != nil {
			return nil, err
		}
		for _, c := range contests {
			if c.suite = name; !strings.Contains(c.name, o.only) {
				continue
			}
			c.entrants = slices.DeleteFunc(c.entrants, func(e entrant) bool { return !isAnyOf(e.name, o.servers) })
			if len(c.entrants) > 0 {
				picked = append(picked, c)
			}
		}
	}
	if len(picked) == 0 {
		return nil, errors.New("none of -servers takes part in -suites and -only")
	}
	return picked, nil
}

func checkServerNames(chosen []string) error {
	known := []string{bareName, simName + "-repprob", simName + "-lce"}
	for _, s := range slices.Concat(cacheServers(), httpsServers()) {
		if !slices.Contains(known, s.name) {
			known = append(known, s.name)
		}
	}
	for _, choice := range chosen {
		if !slices.ContainsFunc(known, func(name string) bool { return isVariantOf(name, choice) }) {
			return fmt.Errorf("-servers: no server %q; use %s", choice, strings.Join(known, ", "))
		}
	}
	return nil
}

// isVariantOf holds for nginx-push and nginx, and for any name and itself.
func isVariantOf(name, family string) bool {
	return name == family || strings.HasPrefix(name, family+"-")
}

func isAnyOf(name string, families []string) bool {
	return slices.ContainsFunc(families, func(family string) bool { return isVariantOf(name, family) })
}

func neededPrograms(contests []contest) []program {
	needed := []program{tasksetProgram}
	for _, c := range contests {
		for _, e := range c.entrants {
			for _, p := range e.needs {
				if !slices.Contains(needed, p) {
					needed = append(needed, p)
				}
			}
		}
	}
	return needed
}
