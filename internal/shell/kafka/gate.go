package kafka

import (
	"context"
	"net"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

const (
	gateBytes = 8 << 20
	// Responses up to freeBytes, such as heartbeats, never wait.
	freeBytes = 64 << 10
	// sizeBytes is the length of the size that every response begins with.
	sizeBytes = 4
)

// Gate lets 8 MiB of responses be read at once, or one that is larger. A broker
// sends a fetch's first batch whatever its size, so without it every
// connection could bring the largest batch at the same moment.
type Gate struct{ room *semaphore.Weighted }

// NewGate returns a gate that any number of clients may share.
func NewGate() *Gate { return &Gate{semaphore.NewWeighted(gateBytes)} }

func (g *Gate) guard(conn net.Conn) net.Conn {
	open, cancel := context.WithCancel(context.Background())
	return &gatedConn{Conn: conn, gate: g, open: open, cancel: cancel}
}

// gatedConn holds back the size of a response, for which the client then allocates, until there is room.
type gatedConn struct {
	net.Conn
	gate   *Gate
	open   context.Context
	cancel context.CancelFunc
	taken  atomic.Int64

	sizeRead int   // how many bytes of the response's size have come
	left     int64 // that size, and then what is still to come
}

func (c *gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for data := p[:n]; len(data) > 0; {
		if c.sizeRead < sizeBytes {
			c.left = c.left<<8 | int64(data[0])
			c.sizeRead++
			data = data[1:]
			if c.sizeRead == sizeBytes && c.left > freeBytes && !c.enter(min(c.left, gateBytes)) {
				return 0, net.ErrClosed
			}
		} else {
			passed := min(c.left, int64(len(data)))
			c.left, data = c.left-passed, data[passed:]
		}
		if c.sizeRead == sizeBytes && c.left == 0 {
			c.sizeRead = 0
			c.leave()
		}
	}
	return n, err
}

func (c *gatedConn) enter(bytes int64) bool {
	if c.gate.room.Acquire(c.open, bytes) != nil {
		return false
	}
	c.taken.Store(bytes)
	if c.open.Err() != nil {
		c.leave() // Close came too soon to.
	}
	return true
}

func (c *gatedConn) leave() {
	if bytes := c.taken.Swap(0); bytes > 0 {
		c.gate.room.Release(bytes)
	}
}

func (c *gatedConn) Close() error {
	c.cancel()
	c.leave()
	return c.Conn.Close()
}
