// Package serve runs an HTTP server whose clients cannot hold much memory, or
// delay the end of the process.
package serve

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// Server is a handler with the limits on its clients.
type Server struct {
	Handler http.Handler
	// MaxConnections is kept by closing the connection that has been as it is for
	// longest. A new client that had to queue would fail behind idle ones.
	MaxConnections int
	MaxHeaderBytes int
	// WriteTimeout is how long an answer may take, counted from the end of its request.
	WriteTimeout time.Duration
	Log          *slog.Logger
}

// Serve answers on l until ctx ends, then closes l and returns nil.
func (s Server) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:        s.Handler,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   s.WriteTimeout,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: s.MaxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ConnState:      (&connections{most: s.MaxConnections}).note,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving HTTP on %s: %w", l.Addr(), err)
	case <-ctx.Done():
	}
	// A slow reader must not delay the handover to a standby.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	<-failed
	return nil
}

// connections bounds the open connections of a server.
type connections struct {
	most int

	mu   sync.Mutex
	open []net.Conn // in the order of their last changes
}

func (c *connections) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(c.open, conn)
	if at >= 0 {
		c.open = slices.Delete(c.open, at, at+1)
	}
	staysOpen := at >= 0 && state != http.StateClosed
	if state == http.StateNew || staysOpen {
		c.open = append(c.open, conn)
	}
	if len(c.open) > c.most {
		_ = c.open[0].Close() // Its own goroutine sees the error, and ends.
		c.open = slices.Delete(c.open, 0, 1)
	}
}

// IsLoopback reports whether a host, given without a port, can only mean this
// machine. It asks no resolver, since a name's address can change.
func IsLoopback(host string) bool {
	if strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
