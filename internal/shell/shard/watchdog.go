package shard

import (
	"context"
	"sync"
	"time"
)

// A watchdog counts the times that the whole process has stood still, as under SIGSTOP
// or on a machine that was suspended. A loop that is merely busy does not keep it from running.
type watchdog struct {
	// limit is the longest pause that does not count.
	limit time.Duration

	mu       sync.Mutex
	lookedAt time.Time
	freezes  int
}

// look returns the count. A worker that wakes before the watchdog does finds the freeze itself.
func (d *watchdog) look() (freezes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if !d.lookedAt.IsZero() && now.Sub(d.lookedAt) > d.limit {
		d.freezes++
	}
	d.lookedAt = now
	return d.freezes
}

// WatchForFreezes must run as long as any worker does.
func (j *Job) WatchForFreezes(ctx context.Context) {
	ticker := time.NewTicker(j.watchdog.limit / 8)
	defer ticker.Stop()
	for {
		j.watchdog.look()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
