package socket

import "sync"

// mostResting limits the goroutines that a crew keeps for later.
const mostResting = 64

// A crew runs jobs in the order they came, on as few goroutines as will do.
//
// One goroutine does job after job, so its stack stays in the CPU's cache and has
// no need to grow. While jobs are waiting, another is ready to run: it takes over
// if the first blocks, or joins in if a core is free.
type crew struct {
	mu      sync.Mutex
	jobs    []func() // Those from next on are waiting.
	next    int
	resting []chan bool // Each is told whether it is wanted.
	called  bool        // A goroutine is on its way.
	ended   bool
	all     sync.WaitGroup
}

func (c *crew) add(job func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next > len(c.jobs)/2 {
		n := copy(c.jobs, c.jobs[c.next:])
		clear(c.jobs[n:])
		c.jobs, c.next = c.jobs[:n], 0
	}
	c.jobs = append(c.jobs, job)
	c.call()
}

func (c *crew) call() {
	if c.called || c.next == len(c.jobs) {
		return
	}
	c.called = true
	if last := len(c.resting) - 1; last >= 0 {
		c.resting[last] <- true
		c.resting = c.resting[:last]
	} else {
		c.all.Go(c.work)
	}
}

func (c *crew) work() {
	for wake, wanted := make(chan bool, 1), true; wanted; wanted = <-wake {
		c.mu.Lock()
		for c.called = false; c.next < len(c.jobs); c.mu.Lock() {
			job := c.jobs[c.next]
			c.jobs[c.next] = nil
			c.next++
			c.call()
			c.mu.Unlock()
			job()
		}
		if c.ended || len(c.resting) == mostResting {
			c.mu.Unlock()
			return
		}
		c.resting = append(c.resting, wake)
		c.mu.Unlock()
	}
}

// dismiss ends the goroutines that are resting.
func (c *crew) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, wake := range c.resting {
		wake <- false
	}
	c.resting = nil
}

// end returns once all jobs are done. None may be added any more.
func (c *crew) end() {
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.dismiss()
	c.all.Wait()
}
