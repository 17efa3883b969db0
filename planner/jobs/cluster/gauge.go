package cluster

import (
	"time"

	"github.com/prometheus/procfs"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// A gauge says how busy the machine is, about once a second. Tasks do not count toward
// the CPU's share, as they yield. Without /proc, all is zero.
type gauge struct {
	at   time.Time
	cpu  procfs.CPUStat
	load schedule.Load
}

func (g *gauge) read() schedule.Load {
	proc, err := procfs.NewDefaultFS()
	if err != nil || time.Since(g.at) < time.Second {
		return g.load
	}
	busy := func(c procfs.CPUStat) float64 { return c.User + c.System + c.IRQ + c.SoftIRQ + c.Steal }
	all := func(c procfs.CPUStat) float64 { return busy(c) + c.Nice + c.Idle + c.Iowait }
	if stat, err := proc.Stat(); err == nil && all(stat.CPUTotal) > all(g.cpu) {
		passed := all(stat.CPUTotal) - all(g.cpu)
		g.load.CPU, g.load.IO = (busy(stat.CPUTotal)-busy(g.cpu))/passed, max(0, stat.CPUTotal.Iowait-g.cpu.Iowait)/passed
		g.cpu = stat.CPUTotal
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemAvailable != nil && memory.MemTotal != nil {
		g.load.Memory = 1 - float64(*memory.MemAvailable)/float64(max(*memory.MemTotal, 1))
	}
	g.at = time.Now()
	return g.load
}
