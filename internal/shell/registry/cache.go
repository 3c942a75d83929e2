package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

const (
	firstBackOff = 250 * time.Millisecond
	lastBackOff  = 5 * time.Second
	// absentFor is how long "no such schema" is believed.
	absentFor = 10 * time.Second
	// doubtFor is how long it is first doubted: a node may lag behind the one that took the schema.
	doubtFor = 5 * time.Second
	// doubtsPerMinute bounds what garbage costs, in which each record may name another id.
	doubtsPerMinute = 2

	maxFetches     = 8
	maxEntries     = 4096
	maxCachedBytes = 2 * maxSchemaBytes
)

// An entry is the last answer for an id.
type entry struct {
	schema   format.Schema
	err      error
	fetching bool
	backOff  time.Duration
	retryAt  time.Time
	// deniedAt is when the registry first said that it has no such schema, and doubted is set until that is believed.
	deniedAt time.Time
	doubted  bool
	// asked orders entries by their last use.
	asked uint64
}

// later marks the errors that an answer of the registry may cure.
type later struct{ error }

func (l later) Unwrap() error { return l.error }

func unanswered(id format.SchemaID) error {
	return later{fmt.Errorf("the schema registry has not yet answered for schema %s", id)}
}

// Schema never blocks. It gives what is known, and starts a fetch if one is due.
// Any error but format.ErrNoSchema says why the answer is not there yet.
func (c *Client) Schema(id format.SchemaID) (format.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[id]
	if e == nil {
		e = &entry{err: unanswered(id)}
		c.entries[id] = e
	}
	c.asked++
	e.asked = c.asked
	if e.err != nil && !e.fetching && !c.now().Before(e.retryAt) {
		if errors.Is(e.err, format.ErrNoSchema) {
			e.err = unanswered(id)
		}
		// Without a free place, the end of another fetch makes the caller ask again.
		if c.fetches < maxFetches {
			c.fetches++
			e.fetching = true
			go c.refresh(id, e)
		}
	}
	c.evict()
	return e.schema, e.err
}

func (c *Client) refresh(id format.SchemaID, e *entry) {
	found, err := c.fetch(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetches--
	e.schema = found
	e.err = err
	e.fetching = false
	c.cachedBytes += size(found)
	denied := errors.Is(err, format.ErrNoSchema)
	switch {
	case denied && !id.Latest && c.doubts(e):
		doubtLeft := doubtFor - c.now().Sub(e.deniedAt)
		c.retry(e, fmt.Errorf("the schema registry does not have schema %s yet, and is asked again for %v in case it lags", id, doubtFor), doubtLeft)
	case denied:
		e.retryAt = c.now().Add(absentFor)
	case err != nil:
		c.retry(e, err, lastBackOff)
	}
	c.wake()
}

// doubts reports whether the registry's "no such schema" may still be a matter of time.
func (c *Client) doubts(e *entry) bool {
	now := c.now()
	if e.deniedAt.IsZero() {
		e.deniedAt = now
		e.doubted = now.Sub(c.absences[0]) > time.Minute
	}
	if e.doubted && now.Sub(e.deniedAt) >= doubtFor {
		e.doubted = false
		copy(c.absences[:], c.absences[1:])
		c.absences[len(c.absences)-1] = now
	}
	return e.doubted
}

func (c *Client) retry(e *entry, why error, within time.Duration) {
	e.err = later{why}
	e.backOff = min(max(2*e.backOff, firstBackOff), within)
	e.retryAt = c.now().Add(e.backOff)
	// Whoever still waits then asks again, so retries end with the need for them.
	time.AfterFunc(e.backOff, c.wake)
}

func size(s format.Schema) int {
	n := len(s.Text)
	for _, imported := range s.Imports {
		n += len(imported.Text)
	}
	return n
}

// evict drops the entries that were asked for longest ago, until the rest fit.
func (c *Client) evict() {
	for len(c.entries) > maxEntries || c.cachedBytes > maxCachedBytes {
		var oldest *entry
		var oldestID format.SchemaID
		for id, e := range c.entries {
			if !e.fetching && (oldest == nil || e.asked < oldest.asked) {
				oldest, oldestID = e, id
			}
		}
		c.cachedBytes -= size(oldest.schema)
		delete(c.entries, oldestID)
	}
}

// Changed returns a channel that is closed when it is worth asking again: an
// answer has come, or a retry is due. Take it before asking, or a change between
// the two is missed. A nil Client gives a nil channel.
func (c *Client) Changed() <-chan struct{} {
	if c == nil {
		return nil
	}
	return *c.changed.Load()
}

func (c *Client) wake() {
	next := make(chan struct{})
	close(*c.changed.Swap(&next))
}

// Await calls try until it no longer waits for a schema, for at most patience,
// and returns its last error. A nil Client calls it once.
func (c *Client) Await(ctx context.Context, patience time.Duration, try func() error) error {
	var expired <-chan time.Time
	for {
		changed := c.Changed()
		err := try()
		if _, waits := errors.AsType[later](err); !waits {
			return err
		}
		if expired == nil {
			expired = time.After(patience)
		}
		select {
		case <-changed:
		case <-expired:
			return errors.New(err.Error()) // Unwrapped, a network error would be taken for Kafka's.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
