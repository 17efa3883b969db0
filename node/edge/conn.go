package edge

import (
	"crypto/tls"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

const (
	handshakeTimeout = 10 * time.Second
	requestTimeout   = 30 * time.Second // From a request's first byte to its last.
	idleTimeout      = 2 * time.Minute  // Between requests.
)

// A conn is a player's TCP connection. Most are idle, and then have neither a goroutine nor buffers.
type conn struct {
	*socket.Conn
	server  *Server
	secure  *secureWire // Nil for plain HTTP.
	idle    atomic.Bool // Whoever clears it decides whether another request is served.
	greeted bool        // Its TLS handshake is done.
}

// start has the connection served. It ends with a call of Server.forget.
func (c *conn) start(secure *tls.Config) {
	if secure != nil {
		c.secure = newSecureWire(c.Conn, secure)
		c.expect(handshakeTimeout)
	} else {
		c.expect(requestTimeout)
	}
	c.Start(c.serve)
}

// expect gives the viewer so long to begin a request.
func (c *conn) expect(patience time.Duration) {
	c.Allow(patience)
	c.idle.Store(true)
}

// serve runs whenever a parked connection has something to read.
func (c *conn) serve() {
	defer func() {
		if fault := recover(); fault != nil {
			c.server.Edge().Log.Error("a bug broke a response", "panic", fmt.Sprint(fault), "stack", string(debug.Stack()))
			c.ResetOnClose()
			c.server.forget(c)
		}
	}()
	if c.secure != nil && !c.greeted && !c.handshake() {
		return
	}
	t := takeTurn(c)
	parked := t.serveRequests()
	if t.end(); !parked {
		c.server.forget(c)
	}
}

// handshake reports whether HTTP/1.1 follows. If not, the connection is out of the caller's hands.
func (c *conn) handshake() bool {
	err := c.secure.tls.Handshake()
	c.greeted = true
	switch {
	case !c.idle.Swap(false) || err != nil:
		c.server.forget(c)
		return false
	case c.secure.tls.ConnectionState().NegotiatedProtocol == "h2":
		c.Allow(0) // net/http has its own limits.
		c.server.multiplexed.serveHTTP2(c.secure, func() { c.server.forget(c) })
		return false
	}
	c.Acknowledge() // A player that uses Nagle's algorithm holds its request back until then.
	c.expect(requestTimeout)
	return true
}
