//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// numberedEntries lists the processes or threads in a directory of /proc. A
// directory that has vanished has none.
func numberedEntries(dir string) []int {
	entries, _ := os.ReadDir(dir)
	var ids []int
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// tick is the unit of times in /proc, whatever the kernel's own rate.
const tick = 10 * time.Millisecond

// processStat is the part of /proc/PID/stat that is needed here.
type processStat struct {
	parent       int
	user, system time.Duration
	reaped       time.Duration // The CPU time of children that have ended.
}

// readProcessStat gives zeros for a process that has vanished.
func readProcessStat(pid int) processStat {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return parseProcessStat(string(text))
}

func parseProcessStat(text string) processStat {
	// Numbered as in proc(5). Field 2, the name, may hold spaces and parentheses.
	const state, ppid, utime, stime, cutime, cstime = 3, 4, 14, 15, 16, 17
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= cstime-state {
		return processStat{}
	}
	field := func(number int) int {
		n, _ := strconv.Atoi(fields[number-state])
		return n
	}
	return processStat{field(ppid), time.Duration(field(utime)) * tick, time.Duration(field(stime)) * tick, time.Duration(field(cutime)+field(cstime)) * tick}
}

// machineCPU returns the time that all cores have been busy since boot.
func machineCPU() (time.Duration, error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	return parseMachineCPU(string(stat))
}

func parseMachineCPU(stat string) (time.Duration, error) {
	var user, nice, system, idle, iowait, irq, softirq int64
	_, err := fmt.Sscanf(stat, "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq)
	if err != nil {
		return 0, fmt.Errorf("/proc/stat: %w", err)
	}
	return time.Duration(user+nice+system+irq+softirq) * tick, nil
}

// bytesWritten returns what the processes have sent towards a disk, as far as
// the kernel keeps count.
func bytesWritten(pids []int) (total byteSize) {
	for _, pid := range pids {
		n, _ := strconv.ParseInt(procValue(fmt.Sprintf("/proc/%d/io", pid), "write_bytes"), 10, 64)
		total += byteSize(n)
	}
	return total
}

// procValue reads a file of "name: value" lines.
func procValue(path, name string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return unknown
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return unknown
}
