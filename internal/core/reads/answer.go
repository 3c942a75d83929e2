// Package reads answers an application that asks for one key's open windows. It
// parses the request, finds the key among the shards, writes the answer, and
// works out how fresh that is. docs/reads.md describes it for users.
package reads

import (
	"fmt"
	"math"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// The limits on one read.
const (
	// MaxAnswerBytes is the size of the largest answer.
	MaxAnswerBytes = 4 << 20
	// MaxMergeBytes is the most state that is merged for a window of several slices.
	MaxMergeBytes = 32 << 20
)

// Status is the HTTP status of a refusal.
type Status int

// The statuses that follow from a request and the state.
const (
	BadRequest  Status = 400
	Gone        Status = 410
	Unavailable Status = 503
)

// A Refusal takes the place of an answer that would be a guess.
type Refusal struct {
	Status Status
	// Sentence gives the cause and the way out.
	Sentence string
}

func (r Refusal) Error() string { return r.Sentence }

func refusef(status Status, format string, args ...any) error {
	return Refusal{status, fmt.Sprintf(format, args...)}
}

// A View is a shard's windows at one moment, owned or copied.
type View struct {
	stage.View
	// AsOfMs is what Freshness says of the offsets that they have passed.
	AsOfMs int64
}

// NotHeld is the refusal for a shard of which a replica has no whole state.
func NotHeld(shard int) error {
	return refusef(Unavailable, "this replica does not hold the key's shard, %d, just now: it is still reading its state, has no room for it under %sMAX_STATE, "+
		"or stands by because a rebuild has replaced its settings. Try again, or ask another replica; `tidemark status` says which it is", shard, spec.Prefix)
}

// Visit calls look with a view that does not change during the call, or else
// returns a Refusal that says why there is none.
type Visit func(shard int, look func(View)) error

// An Answerer has the buffers for one read at a time.
type Answerer struct {
	job     *spec.Spec
	encoder *output.Encoder
	// best is the part to answer with so far, and next the one being looked up.
	best, next part
}

// A part is what one shard has for a request.
type part struct {
	// windows is the members of the answer's list.
	windows []byte
	// open counts the sizes asked for whose window is not closed.
	open        int
	hasKey      bool
	tooLarge    bool
	asOfMs      int64
	watermarkMs int64
}

// NewAnswerer returns an Answerer for a job.
func NewAnswerer(job *spec.Spec) *Answerer {
	return &Answerer{job: job, encoder: output.NewEncoder(job.Output)}
}

// Answer appends the JSON that answers a request. Its error is a Refusal.
func (a *Answerer) Answer(dst []byte, request *Request, nowMs int64, visit Visit) ([]byte, error) {
	defer a.releaseLargeBuffers()
	var err error
	if a.job.Shards > 1 && a.job.KeysArePartitioned {
		err = a.search(request, visit)
	} else {
		err = a.ask(a.job.ShardOfKey(request.Key), request, visit)
		a.best, a.next = a.next, a.best
	}
	if err == nil {
		err = a.judge(request, nowMs)
	}
	if err != nil {
		return dst, err
	}

	dst = append(dst, `{"as_of":`...)
	dst = appendTime(dst, a.best.asOfMs)
	dst = append(dst, `,"watermark":`...)
	dst = appendTime(dst, a.best.watermarkMs)
	dst = append(dst, `,"windows":[`...)
	dst = append(dst, a.best.windows...)
	return append(dst, "]}\n"...), nil
}

// search asks every shard, since only the producer knows a key's partition. The
// shard that has the key speaks for it. That a key has no events takes the word
// of all shards, and is as fresh as the least fresh of them.
func (a *Answerer) search(request *Request, visit Visit) error {
	a.best = part{windows: a.best.windows[:0], open: math.MaxInt}
	leastAsOfMs, leastWatermarkMs := int64(math.MaxInt64), watermark.End
	var unheard error
	for shard := range a.job.Shards {
		if err := a.ask(shard, request, visit); err != nil {
			unheard = err
			continue
		}
		leastAsOfMs = min(leastAsOfMs, a.next.asOfMs)
		leastWatermarkMs = min(leastWatermarkMs, a.next.watermarkMs)
		if a.next.hasKey && a.best.hasKey {
			return refusef(Unavailable, "the key has events in more than one shard, so the promise of %sKEYS_ARE_PARTITIONED is broken "+
				"and each shard has only a part of it; unset that, and run `tidemark rebuild`", spec.Prefix)
		}
		// A window that some shard has closed may have had the key there.
		closedMore := !a.best.hasKey && a.next.open < a.best.open
		if a.next.hasKey || closedMore {
			a.best, a.next = a.next, a.best
		}
	}
	if a.best.hasKey {
		return nil
	}
	a.best.asOfMs, a.best.watermarkMs = leastAsOfMs, leastWatermarkMs
	return unheard
}

// ask fills a.next from one shard.
func (a *Answerer) ask(shard int, request *Request, visit Visit) error {
	return visit(shard, func(view View) {
		a.next = part{windows: a.next.windows[:0], asOfMs: view.AsOfMs, watermarkMs: view.WatermarkMs}
		if request.Size != AllSizes {
			a.addWindow(view.Query, request, request.Size)
			return
		}
		for size := range max(len(a.job.Query.Sizes), 1) {
			a.addWindow(view.Query, request, size)
		}
	})
}

func (a *Answerer) addWindow(q *query.Query, request *Request, size int) {
	p := &a.next
	limits := query.ReadLimits{MergeBytes: MaxMergeBytes, ShownBytes: int64(MaxAnswerBytes - len(p.windows))}
	result, finding := q.Read(request.Key, request.AtMs, size, limits)
	if finding == windows.Closed {
		return
	}
	p.open++
	switch finding {
	case windows.NoSession:
		return
	case windows.TooLarge:
		p.hasKey, p.tooLarge = true, true
		return
	case windows.Found:
		p.hasKey = true
	}
	if len(p.windows) > 0 {
		p.windows = append(p.windows, ',')
	}
	p.windows = a.encoder.AppendOpen(p.windows, result)
	p.tooLarge = p.tooLarge || len(p.windows) > MaxAnswerBytes
}

// judge refuses where a.best is no answer.
func (a *Answerer) judge(request *Request, nowMs int64) error {
	p := &a.best
	switch {
	case p.open == 0:
		// Closed stays closed, so this holds however stale the state is.
		return refusef(Gone, "every window that holds %s is closed; its result, if the key had events, is in the topic %s",
			output.Time(request.AtMs), a.job.ResultsTopic)
	case p.asOfMs == Never:
		return refusef(Unavailable, "the key's shard has not caught up with the input since this replica started; "+
			"try again shortly, and if it lasts, `tidemark status` says what holds the job")
	case request.MaxAge > 0 && nowMs-p.asOfMs > request.MaxAge.Milliseconds():
		return refusef(Unavailable, "the answer would be as of %s, which is %s ago and so older than max_age; "+
			"try again or allow more, and if it lasts, `tidemark status` says what holds the job",
			output.Time(p.asOfMs), time.Duration(nowMs-p.asOfMs)*time.Millisecond)
	case p.tooLarge:
		return refusef(Unavailable, "the key's windows are too large to read: an answer may have %d MiB, and %d MiB of a window's slices may be merged. "+
			"Ask for one window, or set %sEARLY_INTERVAL and read the results topic", MaxAnswerBytes>>20, MaxMergeBytes>>20, spec.Prefix)
	}
	return nil
}

// releaseLargeBuffers keeps one huge key from holding memory for good.
func (a *Answerer) releaseLargeBuffers() {
	const keptBytes = 16 << 10
	if cap(a.best.windows)+cap(a.next.windows) > keptBytes {
		a.best.windows, a.next.windows = nil, nil
	}
}

func appendTime(dst []byte, ms int64) []byte {
	if ms == watermark.None {
		return append(dst, "null"...)
	}
	dst = output.AppendTime(append(dst, '"'), ms)
	return append(dst, '"')
}
