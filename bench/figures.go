//go:build linux

package main

import (
	"math"
	"slices"
	"time"
)

// figures holds what a run measured, by metric key.
type figures map[string]float64

// A metric is a key in the JSON and a column in a table.
type metric struct {
	key      string
	heading  string
	decimals int
}

var (
	hitsPerCPU    = metric{"hits_per_cpu_second", "Hits per CPU-second", 0}
	cpuPerHit     = metric{"cpu_us_per_hit", "µs/hit", 1}
	cpuPerGB      = metric{"cpu_ms_per_gb", "Server ms/GB", 0}
	machinePerGB  = metric{"machine_cpu_ms_per_gb", "Machine ms/GB", 0}
	requestRate   = metric{"requests_per_second", "Requests/s", 0}
	bitRate       = metric{"gbit_per_second", "Gbit/s", 2}
	tailLatency   = metric{"p99_ms", "p99, ms", 1}
	coreUse       = metric{"core_percent", "Server core, %", 0}
	storedShare   = metric{"stored_percent", "Stored, %", 0}
	senderPerGB   = metric{"sender_cpu_ms_per_gb", "Sender ms/GB", 0}
	receiverPerGB = metric{"receiver_cpu_ms_per_gb", "Receiver ms/GB", 0}
)

// A tally is what a load generator saw: whole, correct responses only.
type tally struct {
	requests int64
	elapsed  time.Duration
	p99      time.Duration
}

// figures relates the load to the CPU time that the server spent on it.
func (t tally) figures(size byteSize, cpu time.Duration) figures {
	requests, bytes := float64(t.requests), t.bytes(size)
	return figures{
		cpuPerGB.key:    msPerGB(cpu, bytes),
		requestRate.key: requests / t.elapsed.Seconds(),
		bitRate.key:     gbitPerSecond(bytes, t.elapsed),
		tailLatency.key: t.p99.Seconds() * 1e3,
	}
}

func (t tally) bytes(size byteSize) float64 { return float64(t.requests) * float64(size) }

func msPerGB(cpu time.Duration, bytes float64) float64 {
	return cpu.Seconds() * 1e3 / (bytes / 1e9)
}

func gbitPerSecond(bytes float64, elapsed time.Duration) float64 {
	return bytes * 8 / 1e9 / elapsed.Seconds()
}

// median needs at least one value.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile takes the nearest rank, and needs at least one value.
func percentile(values []time.Duration, p float64) time.Duration {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Ceil(p*float64(len(sorted))/100))-1]
}
