package watch

import (
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const (
	// Fewer than telling events that had a field give no usual share, and fewer that lack it no fall.
	telling = 10
	// A half of today lasts halfMs, and until it should have had the field halfEvents times.
	halfMs     = status.RecentMs / 2
	halfEvents = 30
	// The usual share forgets half of its events every fadeMs, so that it follows the mix of
	// the day. It keeps at least fadeEvents/2.
	fadeMs     = 60 * 60 * 1000
	fadeEvents = 2000
	// A lower share that has lasted for settleMs is the usual one, unless the field has gone altogether.
	settleMs = 24 * fadeMs
	// leastFall is the part of the events by which a share may fall unremarked.
	leastFall = 0.01
	// leastSurprise is the G statistic that chance reaches about four times in a million.
	leastSurprise = 20
)

// presence compares the share of today's events that have a field with the usual one.
//
// Today is the events since the share was last level with the usual one, but about a minute
// of them at most. What leaves it becomes usual, unless the share has clearly fallen. So a fault
// never teaches the watch that it is normal, and is found again however often it returns.
type presence struct {
	usual status.Share
	// older and newer are the halves of today.
	older, newer status.Share
	// These are the wall times at which newer began, and at which usual last faded.
	newerSinceMs, fadedAtMs int64
	// fellAtMs is since when the share has been clearly below the usual one, or 0.
	fellAtMs int64
}

func (p *presence) today() status.Share { return p.older.Plus(p.newer) }

// had counts events that had the field.
func (p *presence) had(events int64) {
	p.newer = p.newer.Plus(status.Share{Had: events, Events: events})
}

// lacked counts events that did not. Each lowers the share, so only the first can find it level with one that is known.
func (p *presence) lacked(events int64) {
	p.learnIfLevel()
	if events > 1 {
		p.newer.Events += events - 1
		if p.usual.Had < telling {
			p.learnIfLevel()
		}
	}
	p.newer.Events++
}

func (p *presence) learnIfLevel() {
	today := p.today()
	if p.usual.Had < telling || today.AtLeast(p.usual) {
		p.usual = p.usual.Plus(today)
		p.older = status.Share{}
		p.newer = status.Share{}
	}
}

// fallen reports whether today's share is clearly below the usual one: by more than
// chance explains, and so far that the odds of an event having the field have halved.
func (p *presence) fallen() bool {
	today := p.today()
	usual := p.usual.Ratio()
	halvedOdds := usual / (2 - usual)
	enoughEvents := p.usual.Had >= telling && today.Lacked() >= telling
	farEnough := today.Ratio() < min(halvedOdds, usual-leastFall)
	return enoughEvents && farEnough && surprise(p.usual, today) >= leastSurprise
}

// surprise is the G statistic against two samples having one share.
func surprise(a, b status.Share) float64 {
	return 2 * (logLikelihood(a) + logLikelihood(b) - logLikelihood(a.Plus(b)))
}

func logLikelihood(s status.Share) (sum float64) {
	for _, n := range [...]int64{s.Had, s.Lacked()} {
		if n > 0 {
			sum += float64(n) * math.Log(float64(n)/float64(s.Events))
		}
	}
	return sum
}

// pass lets the wall clock reach nowMs.
func (p *presence) pass(nowMs int64) {
	p.learnIfLevel()
	if p.fellAtMs != 0 && nowMs-p.fellAtMs >= settleMs && p.today().Had > 0 {
		p.usual = p.today()
	}
	newerIsFull := float64(p.newer.Events)*p.usual.Ratio() >= halfEvents
	if newerIsFull && hasLasted(&p.newerSinceMs, halfMs, nowMs) {
		if !p.fallen() {
			p.usual = p.usual.Plus(p.older)
		}
		p.older = p.newer
		p.newer = status.Share{}
	}
	if p.today().Events == 0 {
		p.newerSinceMs = nowMs
	}
	if p.usual.Events > fadeEvents && p.fellAtMs == 0 && hasLasted(&p.fadedAtMs, fadeMs, nowMs) {
		p.usual = status.Share{Had: p.usual.Had / 2, Events: p.usual.Events / 2}
	}
	if !p.fallen() {
		p.fellAtMs = 0
	} else if p.fellAtMs == 0 {
		p.fellAtMs = nowMs
	}
}

// hasLasted reports whether the period that began at *sinceMs is over, and then begins the next.
func hasLasted(sinceMs *int64, periodMs, nowMs int64) bool {
	unknown := *sinceMs == 0 || *sinceMs > nowMs // The clock may be set back.
	over := !unknown && nowMs-*sinceMs >= periodMs
	if unknown || over {
		*sinceMs = nowMs
	}
	return over
}
