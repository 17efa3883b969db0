//go:build linux

package main

import (
	"flag"
	"fmt"
	"strings"
	"time"
)

type options struct {
	suites, servers, sizes, transports list

	only        string
	rounds      int
	viewers     int
	seed        uint64
	duration    time.Duration
	missBytes   byteSize
	missCache   byteSize
	missRate    byteSize
	transitRoom int
	vipeer      string
	dir         string
	json        string
}

func parseOptions(args []string) (options, error) {
	o := options{
		suites:     suiteNames(),
		servers:    list{"vipeer", "nginx", "varnish", "trafficserver", "bare", simName},
		sizes:      list{"4KiB", "64KiB", "1MiB", saturated},
		transports: list{"quic", "tls"},
		missBytes:  2 * gib,
		missCache:  4 * gib,
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Var(&o.suites, "suites", "`list` of suites to run")
	flags.Var(&o.servers, "servers", "`list` of servers to run; a name such as vipeer-ram, nginx-nopush or nginx-16k picks one variant")
	flags.Var(&o.sizes, "sizes", "hits: `list` of object sizes under wrk; saturated is 1MiB under the fast client")
	flags.Var(&o.transports, "transports", "links and live: `list` of transports")
	flags.StringVar(&o.only, "only", "", "run only the cases whose name has this `text`")
	flags.IntVar(&o.viewers, "viewers", 1500, "mix: the `number` of players")
	flags.Uint64Var(&o.seed, "seed", 1, "mix: the `number` from which their viewings follow")
	flags.IntVar(&o.rounds, "rounds", 3, "how many times each server runs each case; transit runs once")
	flags.DurationVar(&o.duration, "duration", 4*time.Second, "length of a timed run, in whole seconds; mix and overload take four times that")
	flags.Var(&o.missBytes, "miss-bytes", "misses: `size` fetched in a run")
	flags.Var(&o.missCache, "miss-cache", "misses: `size` of the cache; one smaller than -miss-bytes starts full and must evict")
	flags.Var(&o.missRate, "miss-rate", "misses: the most that is asked for in a second, as a `size`; set it below what the disk writes (default: no limit)")
	flags.IntVar(&o.transitRoom, "transit-room", 96, "transit: `objects` that a node has room for, a multiple of 32; the catalogue and the requests grow with it")
	flags.StringVar(&o.vipeer, "vipeer", "", "`path` of the vipeer binary (default: build it)")
	flags.StringVar(&o.dir, "dir", "/var/tmp", "`directory` to work under, on the disk to be measured")
	flags.StringVar(&o.json, "json", "", "write every round to this `file`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	case o.viewers < 1:
		return o, fmt.Errorf("-viewers %d: use at least 1", o.viewers)
	case o.rounds < 1:
		return o, fmt.Errorf("-rounds %d: use at least 1", o.rounds)
	case o.duration < time.Second || o.duration%time.Second != 0:
		return o, fmt.Errorf("-duration %s: wrk needs whole seconds, such as 1s", o.duration)
	}
	for _, transport := range o.transports {
		if _, ok := linkTargets[transport]; !ok {
			return o, fmt.Errorf("-transports: no transport %q; use quic or tls", transport)
		}
	}
	return o, nil
}

// A list is a flag of comma-separated words.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(text string) error {
	*l = strings.Split(text, ",")
	return nil
}
