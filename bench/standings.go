//go:build linux

package main

import (
	"fmt"
	"slices"
)

// A standing is one server's medians over the rounds of a contest.
type standing struct {
	server  string
	medians figures
}

func (s standing) get(m metric) float64 { return s.medians[m.key] }

type standings []standing

// summarise leaves out a server that failed any round: its other rounds
// would be a flattering sample.
func summarise(runs []run) standings {
	var order []string
	byServer := map[string][]run{}
	for _, r := range runs {
		if byServer[r.Server] == nil {
			order = append(order, r.Server)
		}
		byServer[r.Server] = append(byServer[r.Server], r)
	}
	var all standings
	for _, server := range order {
		rounds := byServer[server]
		if !slices.ContainsFunc(rounds, run.failed) {
			all = append(all, standing{server, medians(rounds)})
		}
	}
	return all
}

func (r run) failed() bool { return r.Error != "" }

func medians(rounds []run) figures {
	result := figures{}
	for key := range rounds[0].Figures {
		var values []float64
		for _, r := range rounds {
			values = append(values, r.Figures[key])
		}
		result[key] = median(values)
	}
	return result
}

// of returns the standings of the named servers and their variants.
func (all standings) of(families ...string) standings {
	return slices.DeleteFunc(slices.Clone(all), func(s standing) bool { return !isAnyOf(s.server, families) })
}

// cheapest returns the server that spent the least CPU, if there is any server.
func (all standings) cheapest() (best standing, found bool) {
	for _, s := range all {
		if !found || s.get(cpuPerGB) < best.get(cpuPerGB) {
			best, found = s, true
		}
	}
	return best, found
}

// A verdict sets a measurement against its target.
type verdict struct {
	subject  string
	measured string
	target   string // Empty for a ratio that has no target.
	met      bool
}

// judgeLead compares work done per CPU-second. A target of 0 is none.
func judgeLead(ours, peer standing, target float64) verdict {
	lead := peer.get(cpuPerGB) / ours.get(cpuPerGB)
	v := verdict{
		subject:  fmt.Sprintf("%s against %s, per CPU-second", ours.server, peer.server),
		measured: fmt.Sprintf("%.2fx", lead),
		met:      lead >= target,
	}
	if target > 0 {
		v.target = fmt.Sprintf("%gx", target)
	}
	return v
}
