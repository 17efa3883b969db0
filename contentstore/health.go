package contentstore

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// After failuresInARow a volume takes nothing new for retryAfter. What it holds
	// is still read, for as long as that works.
	failuresInARow = 8
	retryAfter     = uint32(30 * time.Second / tick)
)

type health struct {
	streak  atomic.Int32
	trouble atomic.Uint32 // The tick of the last failure, or of finding the device full.
}

func (h *health) mayRetry(now uint32) bool { return now-h.trouble.Load() >= retryAfter }

func (v *volume) writable() bool {
	return v.ready.Load() && (v.health.streak.Load() < failuresInARow || v.health.mayRetry(v.store.ticks.Load()))
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// IsDeviceFault reports whether an error is a device's, and not the operator's.
func IsDeviceFault(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return isFull(err) || errno == syscall.EIO || errno == syscall.EROFS || errno == syscall.ENXIO ||
		errno == syscall.ENODEV || errno == syscall.ENOTCONN || errno == syscall.EBADMSG
}

// report counts what went wrong with the device. The counts are the alarm; the
// log only needs enough lines to show the cause.
func (v *volume) report(err error) {
	count, message := &v.counts.failures, "the store's device failed"
	switch {
	case errors.Is(err, errDamaged):
		count, message = &v.counts.damaged, "the store dropped a damaged record"
	case errors.Is(err, errSlow):
		count, message = &v.counts.slowReads, "the store's device is slow"
	case isFull(err):
		message = "the store's device is full"
		v.health.trouble.Store(v.store.ticks.Load())
	default:
		v.health.trouble.Store(v.store.ticks.Load())
		if v.health.streak.Add(1) == failuresInARow {
			v.store.config.Log.Error("nothing new is stored on this device until it works again", "volume", v.Name, "error", err)
		}
	}
	if n := count.Add(1); n&(n-1) == 0 {
		v.store.config.Log.Warn(message, "volume", v.Name, "error", err, "so_far", n)
	}
}

// condemns reports a failed read, and says whether its record has to go.
func (v *volume) condemns(err error) bool {
	v.report(err)
	return !errors.Is(err, errSlow)
}

// writeFailed reports a failed write. A device that is full before the volume is
// makes the volume that much smaller for a while, so that eviction goes on.
func (v *volume) writeFailed(err error) {
	if v.report(err); isFull(err) {
		v.mu.Lock()
		defer v.mu.Unlock()
		used := v.space.used() + v.bookkeeping()
		v.shortfall = max(v.shortfall, v.Capacity-used+min(used/8, 16<<20))
		v.trim()
	}
}
