// Package sim runs the real stage loop and the consumer's real fetch policy
// against modelled brokers, on a simulated clock. Everything follows from a seed.
package sim

import (
	"container/heap"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/budget"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// OriginMs is where the wall clock starts: a whole hour.
const OriginMs = 1_800_000_000_000

// Load reads settings that are given as "NAME=value". The last of a name wins.
func Load(t testing.TB, settings ...string) *spec.Spec {
	t.Helper()
	var environ []string
	for _, setting := range append([]string{"BROKERS=localhost:9092", "INPUT_TOPIC=events", "TIME_FIELD=ts", "TIME_FORMAT=unix_ms"}, settings...) {
		environ = append(environ, config.Prefix+setting)
	}
	cfg, err := config.Load(environ, true)
	if err != nil {
		t.Fatal(err)
	}
	return &cfg.Spec
}

// World is one process with all the shards of a job, and the Kafka around it.
// Its exported fields may be changed at any time.
type World struct {
	Random *rand.Rand
	Input  []*Log
	// Faulty makes leaders vanish, workers freeze and crash, commits fail, posts stale and memory short.
	Faulty bool
	// QuotaBytes is how much may be written in a second, or 0 for no limit.
	QuotaBytes int64
	// Every SchemaEvery records of a partition need a new schema, which takes SchemaDelay.
	SchemaEvery int64
	SchemaDelay time.Duration
	// StepCost is how long a stage takes to come round.
	StepCost time.Duration
	// StateLimitBytes is MAX_STATE from the next restore on, and OtherBytes the part of it that is not the stages'.
	StateLimitBytes, OtherBytes int64

	Outputs Outputs
	// Counts is what has been committed, and the rest the most that was ever held.
	Counts                     status.Counts
	PeakStateBytes, Recoveries int64

	t       testing.TB
	spec    *spec.Spec
	now     time.Duration
	queue   timers
	budget  *budget.Budget[*reader]
	workers []*worker
	parcels []*Log
	posts   stage.Posts
	schemas map[int64]time.Duration // when each will be there
	stops   []int64                 // of a bounded run
	ticket  int64

	largestBatch, largestOpen int
	squeezedUntil             time.Duration
	squeezeBytes              int64
}

// New returns a world with a job that has not been started.
func New(t testing.TB, seed uint64, job *spec.Spec, input []*Log) *World {
	w := &World{
		Random: rand.New(rand.NewPCG(seed, 1)), Input: input, StepCost: 20 * time.Microsecond, Outputs: NewOutputs(t),
		t: t, spec: job, budget: budget.New[*reader](budget.DefaultBytes), schemas: map[int64]time.Duration{},
	}
	silent := stage.Post{Progress: watermark.Progress{SlowestMs: watermark.None, LeaderMs: watermark.None}}
	for shard := range job.Shards {
		w.workers = append(w.workers, newWorker(w, status.Windows, shard))
		w.posts.Windows = append(w.posts.Windows, silent)
		if !job.Routed() {
			continue
		}
		w.workers = append(w.workers, newWorker(w, status.Router, shard))
		w.posts.Routers = append(w.posts.Routers, silent)
		for range job.Shards {
			w.parcels = append(w.parcels, &Log{Topic: job.RepartitionTopic(), Number: int32(len(w.parcels))})
		}
	}
	return w
}

// Start starts a new process, which ends any other as a kill would.
func (w *World) Start(stopAt spec.StopAt) {
	job := *w.spec
	job.StopAt = stopAt
	w.spec = &job
	w.stops = nil
	w.ticket = 1
	for _, log := range w.Input {
		w.stops, w.ticket = append(w.stops, log.End()), w.ticket+log.End()
	}
	for _, k := range w.workers {
		k.post().Fresh = false
		k.restart()
	}
}

// Complete reports whether a bounded run would now exit.
func (w *World) Complete() bool { return stage.Reached(w.posts.Windows) >= w.ticket }

// Settled reports whether all input is committed, and every watermark has reached ms.
func (w *World) Settled(ms int64) bool {
	for _, k := range w.workers {
		if k.committedMs < ms || k.life == nil {
			return false
		}
		for i, r := range k.life.readers {
			if !k.readsParcels() && k.life.stage.CommittedOffset(i) < r.log.End() {
				return false
			}
		}
	}
	return w.Counts.Forwarded <= w.Counts.Aggregated+w.Counts.Late+w.Counts.Duplicates
}

// Stage returns a stage, or nil while it is restoring.
func (w *World) Stage(kind status.StageKind, shard int) *stage.Stage {
	for _, k := range w.workers {
		if k.kind == kind && k.shard == shard && k.life != nil {
			return k.life.stage
		}
	}
	return nil
}

// Parcels returns how many parcels have been written.
func (w *World) Parcels() (n int64) {
	for _, log := range w.parcels {
		n += log.End()
	}
	return n
}

// Elapsed returns how long the world has run.
func (w *World) Elapsed() time.Duration { return w.now }

// NowMs returns the wall time.
func (w *World) NowMs() int64 { return OriginMs + w.now.Milliseconds() }

// Run lets time pass.
func (w *World) Run(d time.Duration) {
	end := w.now + d
	for len(w.queue.due) > 0 && w.queue.due[0].at <= end {
		next := heap.Pop(&w.queue).(timer)
		w.now = next.at
		next.do()
		if held, bound := w.budget.Held(), w.budget.Bound(w.largestBatch, w.largestOpen); held > bound {
			w.t.Fatalf("the consumers hold %d bytes, past their bound of %d", held, bound)
		}
	}
	w.now = end
}

// RunUntil reports whether a condition comes true within a time.
func (w *World) RunUntil(limit time.Duration, condition func() bool) bool {
	for end := w.now + limit; !condition(); w.Run(50 * time.Millisecond) {
		if w.now >= end {
			return false
		}
	}
	return true
}

// oneIn is never true once the faults have healed.
func (w *World) oneIn(n int) bool { return w.Faulty && w.Random.IntN(n) == 0 }

func (w *World) upTo(d time.Duration) time.Duration {
	return time.Duration(w.Random.Int64N(int64(d)))
}

// latency is that of one request.
func (w *World) latency() time.Duration {
	if w.oneIn(30) {
		return w.upTo(1500 * time.Millisecond)
	}
	return time.Millisecond + w.upTo(time.Millisecond)
}

func (w *World) after(d time.Duration, do func()) {
	w.queue.made++
	heap.Push(&w.queue, timer{w.now + max(d, 0), w.queue.made, do})
}

type timer struct {
	at    time.Duration
	order int
	do    func()
}

type timers struct {
	due  []timer
	made int
}

func (q *timers) Len() int      { return len(q.due) }
func (q *timers) Swap(i, j int) { q.due[i], q.due[j] = q.due[j], q.due[i] }
func (q *timers) Push(t any)    { q.due = append(q.due, t.(timer)) }

func (q *timers) Less(i, j int) bool {
	a, b := q.due[i], q.due[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (q *timers) Pop() any {
	last := q.due[len(q.due)-1]
	q.due = q.due[:len(q.due)-1]
	return last
}
