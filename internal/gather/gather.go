// Package gather lies under a TLS connection, which would otherwise make a system
// call for every record of 16 KiB.
package gather

import (
	"net"
	"sync"
)

// A Conn can collect what is written to it.
type Conn struct {
	net.Conn
	mu        sync.Mutex
	gathered  []byte
	gathering bool
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	if !c.gathering {
		c.mu.Unlock()
		return c.Conn.Write(p)
	}
	defer c.mu.Unlock()
	c.gathered = append(c.gathered, p...)
	return len(p), nil
}

// Begin makes writes go into a buffer, where they never wait.
func (c *Conn) Begin(buffer []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered, c.gathering = buffer[:0], true
}

// End returns what was written since Begin, for the caller to send.
func (c *Conn) End() (gathered []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gathered, c.gathered, c.gathering = c.gathered, nil, false
	return gathered
}
