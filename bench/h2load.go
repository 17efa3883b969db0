//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var h2loadProgram = program{name: "h2load", debian: "nghttp2-client", versionFlag: "--version"}

var h2loadGenerator = generator{name: "h2load", needs: []program{h2loadProgram}, run: runH2load}

func runH2load(ctx context.Context, r *rig, c client, paths []string, duration time.Duration) (tally, error) {
	if err := r.writeFile("paths", strings.Join(paths, "\n")); err != nil {
		return tally{}, err
	}
	h2load, err := r.start(r.loadCore, r.paths[h2loadProgram],
		"--clients", strconv.Itoa(c.connections), "--duration", wholeSeconds(duration),
		"--npn-list", "h2", "--tls13-ciphers", httpsCipher,
		"--log-file", "requests", "--input-file", "paths", "--base-uri", c.url())
	if err != nil {
		return tally{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, duration+responseTimeout)
	defer cancel()
	if err := h2load.finish(ctx); err != nil {
		return tally{}, err
	}
	log, err := os.ReadFile(r.path("requests"))
	if err != nil {
		return tally{}, err
	}
	return parseH2load(h2load.output(), string(log), c, duration)
}

var h2loadSummary = regexp.MustCompile(`(?s)Application protocol: h2\n.* (\d+) failed, .*\((\d+)\) data`)

// parseH2load takes a log with a line for each response: when its request
// began, its status, and how many microseconds it took.
func parseH2load(output, log string, c client, elapsed time.Duration) (tally, error) {
	summary := h2loadSummary.FindStringSubmatch(output)
	if summary == nil {
		return tally{}, errors.New("h2load printed no summary of an HTTP/2 run")
	}
	if failed := summary[1]; failed != "0" {
		return tally{}, fmt.Errorf("h2load saw %s requests fail", failed)
	}
	var latencies []time.Duration
	for line := range strings.Lines(log) {
		var began, status, took int64
		if _, err := fmt.Sscan(line, &began, &status, &took); err != nil || status != http.StatusOK {
			return tally{}, fmt.Errorf("h2load logged %q, want status 200", line)
		}
		latencies = append(latencies, time.Duration(took)*time.Microsecond)
	}
	requests := int64(len(latencies))
	bytes, _ := strconv.ParseInt(summary[2], 10, 64) // Only digits match.
	if err := c.checkTotal(requests, bytes, 0); err != nil {
		return tally{}, fmt.Errorf("h2load %w", err)
	}
	return tally{requests, elapsed, percentile(latencies, 99)}, nil
}
