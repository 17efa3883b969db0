//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const receivedCounter = "vipeer_face_received_bytes_total"

func awaitReady(ctx context.Context, p *process, admin string) error {
	return p.await(ctx, "ready", func(ctx context.Context) error {
		_, err := askAdmin(ctx, admin, "/readyz")
		return err
	})
}

// receivedBytes returns what has reached a node over all its links.
func receivedBytes(ctx context.Context, admin string) (float64, error) {
	return counter(ctx, admin, receivedCounter)
}

func counter(ctx context.Context, admin, name string) (float64, error) {
	metrics, err := askAdmin(ctx, admin, "/metrics")
	if err != nil {
		return 0, err
	}
	return sumCounter(metrics, name)
}

func askAdmin(ctx context.Context, admin, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, responseTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+admin+path, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: status %s", path, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// sumCounter adds up a counter over its labels, in Prometheus's text format.
func sumCounter(metrics, name string) (float64, error) {
	var sum float64
	var found bool
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") {
			continue
		}
		afterLabels := line[max(len(name), strings.LastIndexByte(line, '}')+1):]
		text, _, _ := strings.Cut(strings.TrimSpace(afterLabels), " ")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, fmt.Errorf("/metrics: %s: %w", name, err)
		}
		sum, found = sum+value, true
	}
	if !found {
		return 0, fmt.Errorf("/metrics has no %s", name)
	}
	return sum, nil
}
