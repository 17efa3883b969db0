// Package accesslog writes a line of JSON for each request, and never makes a
// request wait for that. It keeps the files within a size, and searches them.
package accesslog

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Stdout is the path that means standard output.
	Stdout = "-"

	mostWaiting = 4 << 20 // Bytes. Lines past that are dropped.
	flushPeriod = 100 * time.Millisecond
	// patience is how long a file that hangs is waited for.
	patience = 5 * time.Second
)

// A Set is the logs of one process. Nodes that name the same file share its Log.
// The zero value is ready for use.
type Set struct {
	mu   sync.Mutex
	logs []*Log
	turn chan struct{} // Held by the one search that runs.
}

// A Log is a Logger whose lines reach their file within a moment.
type Log struct {
	*slog.Logger
	set   *Set
	users int   // Under set.mu.
	file  *file // Only run writes to it.

	dropped  atomic.Int64
	lastDrop atomic.Int64 // In Unix nanoseconds.
	orders   chan order
	stop     chan struct{}
	stopped  chan struct{}

	mu      sync.Mutex
	waiting []byte
}

// An order has the lines that are waiting written now.
type order struct {
	reopen bool
	done   chan struct{}
}

// Open appends to a file, which may take size bytes with its older parts. Of the
// sizes given for one file, the largest holds. Trouble with the file goes to faults.
func (s *Set) Open(path string, size int64, faults *slog.Logger) (*Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logs {
		if l.file.isAt(path) {
			l.users++
			l.file.limit.Store(max(size, l.file.limit.Load()))
			return l, nil
		}
	}
	f, err := openFile(path, size)
	if err != nil {
		return nil, fmt.Errorf("access_log: %w; name a file in a folder that the node may write to", err)
	}
	if s.turn == nil {
		s.turn = make(chan struct{}, 1)
	}
	l := &Log{set: s, users: 1, file: f, orders: make(chan order), stop: make(chan struct{}), stopped: make(chan struct{})}
	l.Logger, s.logs = slog.New(slog.NewJSONHandler(l, nil)), append(s.logs, l)
	go l.run(faults)
	return l, nil
}

// Reopen has each log open its path anew, and returns once its old file gets no more lines.
func (s *Set) Reopen() {
	s.mu.Lock()
	logs := slices.Clone(s.logs)
	s.mu.Unlock()
	var all sync.WaitGroup
	for _, l := range logs {
		if !l.file.stream {
			all.Go(func() { l.flush(context.Background(), true) })
		}
	}
	all.Wait()
}

// Write takes one line.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting)+len(line) > mostWaiting {
		l.drop(line)
	} else {
		l.waiting = append(l.waiting, line...)
	}
	return len(line), nil
}

func (l *Log) drop(lines []byte) {
	l.dropped.Add(int64(bytes.Count(lines, newline)))
	l.lastDrop.Store(time.Now().UnixNano())
}

// flush returns once the lines so far have been written, unless the file hangs.
func (l *Log) flush(ctx context.Context, reopen bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	o := order{reopen, make(chan struct{})}
	select {
	case l.orders <- o:
		select {
		case <-o.done:
		case <-ctx.Done():
		}
	case <-l.stopped:
	case <-ctx.Done():
	}
}

func (l *Log) run(faults *slog.Logger) {
	defer close(l.stopped)
	defer l.file.close()
	ticker := time.NewTicker(flushPeriod)
	defer ticker.Stop()
	var batch []byte
	var complained time.Time
	for last := false; !last; {
		var o order
		select {
		case <-l.stop:
			last = true
		case o = <-l.orders:
		case <-ticker.C:
		}
		l.mu.Lock()
		batch, l.waiting = l.waiting, batch[:0]
		l.mu.Unlock()
		if len(batch) > 0 || o.reopen {
			lost, err := l.file.append(batch, o.reopen)
			if len(lost) > 0 {
				l.drop(lost)
			}
			if err != nil && (o.reopen || time.Since(complained) > time.Minute) {
				complained = time.Now()
				faults.Error("the access log is in trouble; see that its folder has room, and that the node may write to it", "error", err, "dropped", l.Dropped())
			}
		}
		if o.done != nil {
			close(o.done)
		}
	}
}

// Dropped returns how many lines the file was too slow for, or did not take.
func (l *Log) Dropped() int64 { return l.dropped.Load() }

// Rotations returns how often the log has begun a new part because of its size.
func (l *Log) Rotations() int64 { return l.file.rotations.Load() }

// Close writes what is waiting, unless the file hangs. The last user's call closes the file.
func (l *Log) Close() {
	l.set.mu.Lock()
	l.users--
	shared := l.users > 0
	l.set.logs = slices.DeleteFunc(l.set.logs, func(other *Log) bool { return other.users == 0 })
	l.set.mu.Unlock()
	if shared {
		l.flush(context.Background(), false)
		return
	}
	close(l.stop)
	select {
	case <-l.stopped:
	case <-time.After(patience):
	}
}
