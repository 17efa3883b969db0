// Package accesslog writes a line of JSON for each request, and never makes a
// request wait for that.
package accesslog

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Stdout is the path that means standard output.
	Stdout = "-"

	mostWaiting = 4 << 20 // Bytes. Lines past that are dropped.
	flushPeriod = 100 * time.Millisecond
)

// A Log is a Logger whose lines reach their file within a moment.
type Log struct {
	*slog.Logger
	file    *os.File
	dropped atomic.Int64
	stop    chan struct{}
	stopped chan struct{}

	mu      sync.Mutex
	waiting []byte
	lines   int64
}

// Open appends to a file.
func Open(path string) (_ *Log, err error) {
	l := &Log{file: os.Stdout, stop: make(chan struct{}), stopped: make(chan struct{})}
	if path != Stdout {
		if l.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640); err != nil {
			return nil, fmt.Errorf("access_log: %w", err)
		}
	}
	l.Logger = slog.New(slog.NewJSONHandler(l, nil))
	go l.run()
	return l, nil
}

// Write takes one line.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting)+len(line) > mostWaiting {
		l.dropped.Add(1)
	} else {
		l.waiting, l.lines = append(l.waiting, line...), l.lines+1
	}
	return len(line), nil
}

func (l *Log) run() {
	defer close(l.stopped)
	ticker := time.NewTicker(flushPeriod)
	defer ticker.Stop()
	var batch []byte
	for last := false; !last; {
		select {
		case <-l.stop:
			last = true
		case <-ticker.C:
		}
		l.mu.Lock()
		lines := l.lines
		batch, l.waiting, l.lines = l.waiting, batch[:0], 0
		l.mu.Unlock()
		if lines == 0 {
			continue
		}
		if _, err := l.file.Write(batch); err != nil {
			l.dropped.Add(lines)
		}
	}
}

// Dropped returns how many lines the file was too slow for, or did not take.
func (l *Log) Dropped() int64 { return l.dropped.Load() }

// Close writes what is waiting, unless the file hangs.
func (l *Log) Close() {
	close(l.stop)
	select {
	case <-l.stopped:
	case <-time.After(5 * time.Second):
	}
	if l.file != os.Stdout {
		_ = l.file.Close()
	}
}
