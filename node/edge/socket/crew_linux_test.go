package socket

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestJobsThatBlockHoldNoOthersUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crew
		var begun sync.WaitGroup
		release := make(chan struct{})
		for range 10 * mostResting {
			begun.Add(1)
			c.add(func() {
				begun.Done()
				<-release
			})
		}
		begun.Wait()
		close(release)
		if synctest.Wait(); len(c.resting) != mostResting {
			t.Errorf("%d goroutines are kept", len(c.resting))
		}
		c.dismiss()
		c.all.Wait()
	})
}

func TestEveryJobIsDoneOnce(t *testing.T) {
	var c crew
	done := make([]int, 100_000)
	for i := range done {
		if c.add(func() { done[i]++ }); i%97 == 0 {
			runtime.Gosched()
		}
	}
	if c.end(); slices.Min(done) != 1 || slices.Max(done) != 1 {
		t.Errorf("jobs were done %d to %d times", slices.Min(done), slices.Max(done))
	}
}
