// Package sim runs the real stages, assignor and fetch policy in several
// processes, against modelled brokers, on a simulated clock. Everything follows from a seed.
package sim

import (
	"container/heap"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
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

// World is the replicas of a job, and the Kafka around them. Its exported fields may be changed at any time.
type World struct {
	Random *rand.Rand
	Input  []*Log
	// InputID is the id of the input topic.
	InputID byte
	// Replicas is how many processes Start starts.
	Replicas int

	// Faulty makes leaders vanish, requests and commits fail, posts stale and memory short,
	// and has processes come, stop, crash, freeze and lose their group.
	Faulty bool
	// KafkaAway fails every request of a takeover.
	KafkaAway bool
	// QuotaBytes is how much may be written in a second, or 0 for no limit.
	QuotaBytes int64
	// Every SchemaEvery records of a partition need a new schema, which takes SchemaDelay.
	SchemaEvery int64
	SchemaDelay time.Duration
	// StepCost is how long a stage takes to come round, and RestoreCost how long it takes to apply a byte of state.
	StepCost, RestoreCost time.Duration
	// StateLimitBytes is MAX_STATE of the processes to come, and OtherBytes the part of it that is not the stages'.
	StateLimitBytes, OtherBytes int64
	// CheckCopies compares a copy with a fresh restore after every commit.
	CheckCopies bool
	// AnswersReads has the processes list the ends of the input, as reads need.
	AnswersReads bool
	// MayRefuse lets a process end with a Refusal, where that would otherwise fail the test.
	MayRefuse bool
	Refusal   error

	Outputs  Outputs
	Warnings []string
	// Counts is what has been committed, and PeakStateBytes the most that a process has held.
	Counts                     status.Counts
	PeakStateBytes, Recoveries int64

	t     testing.TB
	spec  *spec.Spec
	now   time.Duration
	queue timers

	processes []*process
	group     group
	bounds    stage.Bounds

	logs         []*stageLog
	parcels      []*Log
	groupOffsets map[stage.Partition]int64
	posts        stage.Posts
	// schemas says when each will be there.
	schemas map[int64]time.Duration

	largestBatch, largestOpen int
	// Until squeezedUntil, squeezeBytes more of every process's memory is taken.
	squeezedUntil time.Duration
	squeezeBytes  int64
}

// New returns a world with a job that has not been started.
func New(t testing.TB, seed uint64, job *spec.Spec, input []*Log) *World {
	w := &World{
		Random: rand.New(rand.NewPCG(seed, 1)), Input: input, InputID: 1, Replicas: 1, StepCost: 20 * time.Microsecond, Outputs: NewOutputs(t),
		t: t, spec: job, groupOffsets: map[stage.Partition]int64{}, schemas: map[int64]time.Duration{},
	}
	silent := stage.Post{Progress: watermark.Progress{SlowestMs: watermark.None, LeaderMs: watermark.None}}
	for shard := range job.Shards {
		w.logs = append(w.logs, newStageLog(w, status.Place{Kind: status.Windows, Shard: shard}))
		w.posts.Windows = append(w.posts.Windows, silent)
		if !job.Routed() {
			continue
		}
		w.logs = append(w.logs, newStageLog(w, status.Place{Kind: status.Router, Shard: shard}))
		w.posts.Routers = append(w.posts.Routers, silent)
		for range job.Shards {
			w.parcels = append(w.parcels, &Log{Topic: job.RepartitionTopic(), Number: int32(len(w.parcels))})
		}
	}
	w.disturb()
	return w
}

// KillAll ends every process. It spares the test the wait for their sessions.
func (w *World) KillAll() {
	for _, p := range w.processes {
		p.kill()
	}
	w.processes = nil
}

// Start starts new processes, in the place of any others.
func (w *World) Start(stopAt spec.StopAt) {
	w.KillAll()
	job := *w.spec
	job.StopAt = stopAt
	w.spec = &job
	ends := map[int32]int64{}
	w.bounds = stage.Bounds{Ticket: 1, Ends: map[string]map[int32]int64{job.InputTopics[0]: ends}}
	for _, log := range w.Input {
		ends[log.Number] = log.End()
		w.bounds.Ticket += log.End()
	}
	for _, posts := range [][]stage.Post{w.posts.Windows, w.posts.Routers} {
		for i := range posts {
			posts[i].Fresh = false
		}
	}
	for range w.Replicas {
		w.startProcess()
	}
}

func (w *World) inputTopics() stage.Topics {
	return stage.Topics{w.spec.InputTopics[0]: {ID: [16]byte{w.InputID}, Partitions: int32(len(w.Input))}}
}

// topics keeps parcels and chunks small, so that there are many.
func (w *World) topics() stage.Topics {
	topics := w.inputTopics()
	topics[w.spec.StateTopic] = stage.Topic{MaxBytes: 4000}
	topics[w.spec.RouterStateTopic()] = stage.Topic{MaxBytes: 4000}
	topics[w.spec.RepartitionTopic()] = stage.Topic{MaxBytes: 4256, Partitions: int32(len(w.parcels))}
	return topics
}

func (w *World) partition(at stage.Partition) *Log {
	if at.Topic == w.spec.RepartitionTopic() {
		return w.parcels[at.Partition]
	}
	return w.Input[at.Partition]
}

// Complete reports whether a bounded run would now exit.
func (w *World) Complete() bool { return stage.Reached(w.posts.Windows) >= w.bounds.Ticket }

// Committed returns how far a partition of the input has been committed.
func (w *World) Committed(log *Log) int64 {
	return w.groupOffsets[stage.Partition{Topic: log.Topic, Partition: log.Number}]
}

// Settled reports whether all input is committed, and every watermark has reached ms.
func (w *World) Settled(ms int64) bool {
	for _, log := range w.logs {
		if log.committedMs < ms || w.Stage(log.Kind, log.Shard) == nil {
			return false
		}
	}
	for _, log := range w.Input {
		if w.Committed(log) < log.End() {
			return false
		}
	}
	return w.Counts.Forwarded <= w.Counts.Aggregated+w.Counts.Late+w.Counts.Duplicates
}

// Stage returns the stage that runs and can commit, or nil.
func (w *World) Stage(kind status.StageKind, shard int) *stage.Stage {
	for _, p := range w.processes {
		k := p.workers[status.Place{Kind: kind, Shard: shard}]
		if k != nil && k.stage.Running() && k.epoch == k.log.epoch {
			return k.stage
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
		for _, p := range w.processes {
			if held, bound := p.budget.Held(), p.budget.Bound(w.largestBatch, w.largestOpen); held > bound {
				w.t.Fatalf("the consumers hold %d bytes, past their bound of %d", held, bound)
			}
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
