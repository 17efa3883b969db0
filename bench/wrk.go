//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

var wrkProgram = program{name: "wrk", debian: "wrk", versionFlag: "-v"}

var wrkGenerator = generator{name: "wrk", needs: []program{wrkProgram}, run: runWrk}

// The script has no response function: with one, wrk copies every body into
// Lua and spends its core on that. Lengths are checked in sum instead.
const wrkScript = `
local requests = {}

function init()
  for line in io.lines("paths") do
    local fields = {}
    for name, value in line:gmatch("\t([^:]+): ([^\t]+)") do
      fields[name] = value
    end
    requests[#requests + 1] = wrk.format("GET", line:match("^[^\t]+"), fields)
  end
end

function request()
  return requests[math.random(#requests)]
end

function done(run, latency)
  local e = run.errors
  io.write(string.format("tally %d %d %d %d %d %d\n",
    run.requests, run.bytes, run.duration, latency:percentile(99),
    e.status, e.connect + e.read + e.write + e.timeout))
end
`

// runWrk is client.fetchRandom, done by wrk. A path may be followed by header
// fields, each after a tab.
func runWrk(ctx context.Context, r *rig, c client, paths []string, duration time.Duration) (tally, error) {
	err := errors.Join(r.writeFile("random.lua", wrkScript), r.writeFile("paths", strings.Join(paths, "\n")))
	if err != nil {
		return tally{}, err
	}
	wrk, err := r.start(r.loadCore, r.paths[wrkProgram],
		"--threads", "1", "--connections", strconv.Itoa(c.connections),
		"--duration", wholeSeconds(duration), "--timeout", wholeSeconds(responseTimeout),
		"--script", "random.lua", c.url())
	if err != nil {
		return tally{}, err
	}
	if err := wrk.finish(ctx); err != nil {
		return tally{}, err
	}
	return parseWrk(wrk.output(), c)
}

func wholeSeconds(d time.Duration) string { return fmt.Sprintf("%ds", d/time.Second) }

func parseWrk(output string, c client) (tally, error) {
	_, line, _ := strings.Cut(output, "tally ")
	var requests, bytes, elapsed, p99, badStatuses, socketErrors int64
	if _, err := fmt.Sscan(line, &requests, &bytes, &elapsed, &p99, &badStatuses, &socketErrors); err != nil {
		return tally{}, fmt.Errorf("wrk printed no tally: %w", err)
	}
	if badStatuses > 0 || socketErrors > 0 {
		return tally{}, fmt.Errorf("wrk saw %d error statuses and %d socket errors", badStatuses, socketErrors)
	}
	const headerAllowance = 1024
	if err := c.checkTotal(requests, bytes, headerAllowance); err != nil {
		return tally{}, fmt.Errorf("wrk %w", err)
	}
	return tally{requests, time.Duration(elapsed) * time.Microsecond, time.Duration(p99) * time.Microsecond}, nil
}
