//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var h2loadProgram = program{name: "h2load", debian: "nghttp2-client", versionFlag: "--version"}

var h2loadGenerator = generator{name: "h2load", needs: []program{h2loadProgram}, run: runH2load}

func runH2load(ctx context.Context, r *rig, c client, paths []string, duration time.Duration) (tally, error) {
	output, log, err := callH2load(ctx, r, c, paths, duration)
	if err != nil {
		return tally{}, err
	}
	return parseH2load(output, log, c, duration)
}

func callH2load(ctx context.Context, r *rig, c client, paths []string, duration time.Duration, flags ...string) (output, log string, _ error) {
	if err := errors.Join(r.writeFile("paths", strings.Join(paths, "\n")), r.writeFile("requests", "")); err != nil {
		return "", "", err
	}
	h2load, err := r.start(r.loadCore, r.paths[h2loadProgram], append(flags,
		"--clients", strconv.Itoa(c.connections), "--duration", wholeSeconds(duration),
		"--npn-list", "h2", "--tls13-ciphers", httpsCipher,
		"--log-file", "requests", "--input-file", "paths", "--base-uri", c.url())...)
	if err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(ctx, duration+responseTimeout)
	defer cancel()
	if err := h2load.finish(ctx); err != nil {
		return "", "", err
	}
	text, err := os.ReadFile(r.path("requests"))
	return h2load.output(), string(text), err
}

// An outcome is what became of one request.
type outcome struct {
	began  time.Time
	status int
	took   time.Duration
}

// readH2loadLog takes a line for each response: when its request began, its status,
// and how many microseconds it took. Only the statuses given may occur.
func readH2loadLog(log string, statuses ...int) (all []outcome, _ error) {
	for line := range strings.Lines(log) {
		var began, took int64
		var status int
		if _, err := fmt.Sscan(line, &began, &status, &took); err != nil || !slices.Contains(statuses, status) {
			return nil, fmt.Errorf("h2load logged %q, want status %d", line, statuses[0])
		}
		all = append(all, outcome{time.UnixMicro(began), status, time.Duration(took) * time.Microsecond})
	}
	return all, nil
}

var h2loadSummary = regexp.MustCompile(`(?s)Application protocol: h2\n.* (\d+) failed, .*\((\d+)\) data`)

func parseH2load(output, log string, c client, elapsed time.Duration) (tally, error) {
	summary := h2loadSummary.FindStringSubmatch(output)
	if summary == nil {
		return tally{}, errors.New("h2load printed no summary of an HTTP/2 run")
	}
	if failed := summary[1]; failed != "0" {
		return tally{}, fmt.Errorf("h2load saw %s requests fail", failed)
	}
	outcomes, err := readH2loadLog(log, http.StatusOK)
	if err != nil {
		return tally{}, err
	}
	var latencies []time.Duration
	for _, o := range outcomes {
		latencies = append(latencies, o.took)
	}
	requests := int64(len(latencies))
	bytes, _ := strconv.ParseInt(summary[2], 10, 64) // Only digits match.
	if err := c.checkTotal(requests, bytes, 0); err != nil {
		return tally{}, fmt.Errorf("h2load %w", err)
	}
	return tally{requests, elapsed, percentile(latencies, 99)}, nil
}
