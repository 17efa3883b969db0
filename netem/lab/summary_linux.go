package lab

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// counters are the running totals of the origin, the links and the nodes.
type counters struct {
	at                          time.Time
	originRequests, originBytes int64
	carried                     [][2]int64
	metrics                     metrics
	cpu                         procfs.CPUStat
}

func (l *lab) counters() (c counters, err error) {
	c.at, c.cpu = time.Now(), machineCPU()
	c.originRequests, c.originBytes = l.load.origin.Sent()
	if c.carried, err = l.network.carried(); err == nil {
		c.metrics, err = l.nodes.totals()
	}
	return c, err
}

// machineCPU returns the time that all cores have spent, or none if it is not known.
func machineCPU() (cpu procfs.CPUStat) {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		stat, _ := proc.Stat()
		cpu = stat.CPUTotal
	}
	return cpu
}

func busyShare(before, after procfs.CPUStat) float64 {
	work := func(c procfs.CPUStat) float64 { return c.User + c.Nice + c.System + c.IRQ + c.SoftIRQ + c.Steal }
	busy := work(after) - work(before)
	return ratio(busy, busy+after.Idle+after.Iowait-before.Idle-before.Iowait)
}

func (l *lab) sumUp(before, after counters) {
	r := &l.result
	l.load.tally.fill(r)
	r.Seconds, r.TraceStart = after.at.Sub(before.at).Seconds(), l.Script.Start
	r.OriginRequests, r.OriginBytes = after.originRequests-before.originRequests, after.originBytes-before.originBytes
	grown := func(metric string) float64 { return after.metrics[metric] - before.metrics[metric] }
	share := func(source string) float64 {
		return ratio(grown("vipeer_response_bytes_total:"+source), grown("vipeer_response_bytes_total"))
	}
	r.Served, r.WrittenBytes = Tiers{share("cache"), share("peer"), share("origin")}, int64(grown("vipeer_store_written_bytes_total"))
	for i := range r.Links {
		link, there, back := &r.Links[i], after.carried[i][0]-before.carried[i][0], after.carried[i][1]-before.carried[i][1]
		link.Bytes, link.Load = there+back, ratio(8*float64(max(there, back)), link.Configured.Rate*r.Seconds)
	}
	congestion, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_congestion_control")
	r.Congestion = strings.TrimSpace(string(congestion))
}

func (l *lab) notes(before, after counters) []string {
	notes, t := []string{}, &l.load.tally
	note := func(applies bool, format string, values ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, values...))
		}
	}
	var faults []string
	for _, link := range l.result.Links {
		if link.Fault != "" {
			faults = append(faults, fmt.Sprintf("%s to %s %s", link.Between[0], link.Between[1], link.Fault))
		}
	}
	if len(faults) > 0 {
		note(true, "links that this machine could not emulate as configured: %d of %d; for one, %s", len(faults), len(l.result.Links), faults[0])
	}
	busy := busyShare(before.cpu, after.cpu)
	note(busy > 0.85, "the machine's cores were %.0f%% busy, so times and stalls may be its own; use lower rates or fewer viewers", 100*busy)
	overruns := l.network.overruns()
	note(overruns > 0, "the delay line fell behind and lost %d frames; use lower rates or fewer viewers", overruns)
	note(t.skipped > 0, "%d sessions or requests were skipped, as %d were under way; allow more viewers, or use a lighter workload", t.skipped, l.Viewers)
	note(t.failed > 0, "the first request that failed: %v", t.firstFailure)
	note(t.retried > 0, "the first request that a player had to repeat: %v", t.firstRetry)
	note(t.requests == 0, "no request ended between the warm-up and the end of the run; use a shorter warm-up or a longer run")
	return notes
}
