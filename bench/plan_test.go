//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestFlagsPickContestsAndServers(t *testing.T) {
	for args, want := range map[string]string{
		"-suites hits -sizes 1024KiB -servers vipeer-ram,nginx": "1MiB vipeer-ram nginx-push nginx-nopush",
		"-suites misses,links -transports tls -servers vipeer":  "1KiB vipeer-disk 1MiB vipeer-disk 1000MiB vipeer-disk tls vipeer",
		"-suites https -servers nginx-64k":                      "64KiB over HTTP/1.1 nginx-64k 1MiB over HTTP/1.1 nginx-64k 64KiB over HTTP/2 nginx-64k 1MiB over HTTP/2 nginx-64k",
		"-servers sim":                                          "Zipf 0.8 sim-repprob sim-lce",
		"-servers bare -only quic":                              "quic bare quic bare",
	} {
		contests, err := planFor(args)
		wantError(t, err, "")
		var got []string
		for _, c := range contests {
			got = append(got, c.name)
			for _, e := range c.entrants {
				got = append(got, e.name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s picked %v, want %s", args, got, want)
		}
	}
}

func TestBadFlagsAreRefusedBeforeAnythingRuns(t *testing.T) {
	for args, want := range map[string]string{
		"-suites hit":               `no suite "hit"`,
		"-servers squid":            `no server "squid"`,
		"-sizes 4k":                 "not a size",
		"-sizes 1GiB":               "at most 4MiB",
		"-transports udp":           "quic or tls",
		"-duration 1500ms":          "whole seconds",
		"-transit-room 200":         "a multiple of 32",
		"-miss-cache 1MiB":          "at least 256MiB",
		"-suites mix -servers bare": "none of -servers",
	} {
		_, err := planFor(args)
		wantError(t, err, want)
	}
}

func planFor(args string) ([]contest, error) {
	o, err := parseOptions(strings.Fields(args))
	if err != nil {
		return nil, err
	}
	return plan(o)
}
