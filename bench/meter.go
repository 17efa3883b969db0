//go:build linux

package main

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// A meter counts the CPU time of a process and its descendants.
type meter struct {
	process *process
	before  time.Duration
}

// startMeter pins the process again first, because Traffic Server sets its
// own affinity as it starts.
func startMeter(p *process) (meter, error) {
	members := p.members()
	_, err := pin(members, p.core)
	return meter{p, cpuTime(members)}, err
}

// read returns the time spent since the start. It fails if that was not all on
// one core.
func (m meter) read() (time.Duration, error) {
	p := m.process
	members := p.members()
	spent := cpuTime(members) - m.before
	if p.ended() {
		return 0, fmt.Errorf("%s ended during the run: %s", p.name, fmt.Sprint(p.status))
	}
	moved, err := pin(members, p.core)
	if moved > 0 {
		return 0, fmt.Errorf("%d threads of %s left core %d during the run", moved, p.name, p.core)
	}
	return spent, err
}

// cpuTime adds up the processes' CPU clocks, and the time of children they have
// reaped. The clock is the count in /proc/PID/task/TID/schedstat, in
// nanoseconds, but it keeps the time of threads that have ended.
func cpuTime(pids []int) (total time.Duration) {
	const schedulerClock = 2 // With the shift, what clock_getcpuclockid(3) computes.
	for _, pid := range pids {
		var t unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|schedulerClock), &t) == nil {
			total += time.Duration(t.Nano()) + readProcessStat(pid).reaped
		}
	}
	return total
}

// costs is a meter that also knows the kernel's part, and what the whole machine has spent.
type costs struct {
	meter
	user, system, machine time.Duration
}

func startCosts(p *process) (c costs, err error) {
	var machineErr error
	c.meter, err = startMeter(p)
	c.user, c.system = userAndSystem(p)
	c.machine, machineErr = machineCPU()
	return c, errors.Join(err, machineErr)
}

func userAndSystem(p *process) (user, system time.Duration) {
	for _, pid := range p.members() {
		stat := readProcessStat(pid)
		user, system = user+stat.user, system+stat.system
	}
	return user, system
}

// read returns the server's time since the start, and the figures for so many bytes.
func (c costs) read(bytes float64) (time.Duration, figures, error) {
	machine, machineErr := machineCPU()
	user, system := userAndSystem(c.process)
	cpu, err := c.meter.read()
	return cpu, figures{
		cpuPerGB.key: msPerGB(cpu, bytes), machinePerGB.key: msPerGB(machine-c.machine, bytes),
		kernelShare.key: 100 * (system - c.system).Seconds() / max(tick, user-c.user+system-c.system).Seconds(),
	}, errors.Join(err, machineErr)
}
