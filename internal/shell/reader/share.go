package reader

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/time/rate"
)

const (
	// exchangeCost is about the processor time of a request and its response. Reads get half of the cores.
	exchangeCost = 25 * time.Microsecond
	// stateShare is the part of the time in which reads may keep a stage from its state: one in so many.
	stateShare = 4
	// burst lets a few reads pass without a wait.
	burst = 50 * time.Millisecond
)

// A share keeps reads to a part of the time, so that no flood of them starves
// the job. Every read uses some wall time up, and waits while that is overdrawn.
type share struct {
	// limiter counts microseconds.
	limiter *rate.Limiter
}

func newShare() *share {
	return &share{rate.NewLimiter(rate.Limit(time.Second.Microseconds()), int(burst.Microseconds()))}
}

// await reports whether a read got its turn in time.
func (s *share) await(ctx context.Context, now time.Time) bool {
	cost := 2 * exchangeCost / time.Duration(runtime.GOMAXPROCS(0))
	turn := s.limiter.ReserveN(now, int(cost.Microseconds()))
	wait := turn.DelayFrom(now)
	if wait == 0 {
		return true
	}
	// One that is turned away waits too, or its client would be back at once.
	select {
	case <-time.After(min(wait, patience)):
		return wait <= patience
	case <-ctx.Done():
		return false
	}
}

// charge counts the time since a read began to hold a stage's state.
func (s *share) charge(began time.Time) {
	now := time.Now()
	for cost := stateShare * now.Sub(began); cost > 0; cost -= burst {
		s.limiter.ReserveN(now, int(min(cost, burst).Microseconds()))
	}
}
