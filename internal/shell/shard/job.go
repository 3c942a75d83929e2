package shard

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/board"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/lookup"
	"github.com/tidemark-stream/tidemark/internal/shell/registry"
	"github.com/tidemark-stream/tidemark/sink"
)

// Setup is a job, and how to reach what it needs.
type Setup struct {
	spec.Spec
	Kafka kafka.Options
	// Registry is the client behind Event.Registry, or nil.
	Registry *registry.Client
	// Tables fills those of Event.Lookups, and is nil without any.
	Tables *lookup.Tables
	Log    *slog.Logger
	// Registerer, if set, gets the job's metrics while it runs, as /metrics does.
	Registerer prometheus.Registerer
	// ReadToken is the bearer token that reads must show, or nil.
	ReadToken kafka.Secret
}

// Job is what the stages of one process share.
type Job struct {
	Setup
	stage.Bounds
	Board *board.Board
	// All stages share one budget for what they fetch, and one for what they write.
	fetched  *consumer.Memory
	written  *sink.Memory
	watchdog watchdog

	// StateLimitBytes is for all stages together; 0 is no limit.
	StateLimitBytes int64

	topics    atomic.Pointer[topicView]
	resultsID atomic.Pointer[[16]byte]

	mu       sync.Mutex
	totals   status.Totals
	notes    []status.Note
	holdings stage.Holdings
	// What is known to have existed: the internal topics, and a commit of these stages.
	internalIDs map[string][16]byte
	committed   map[status.Place]bool
}

// NewJob returns a job that has done nothing yet.
func NewJob(setup Setup, stateLimitBytes int64) *Job {
	return &Job{
		Setup: setup, Board: board.New(&setup.Spec, setup.Log), StateLimitBytes: stateLimitBytes,
		fetched: consumer.NewMemory(consumer.DefaultMemory), written: sink.NewMemory(), watchdog: watchdog{limit: setup.ReplicaTimeout},
		internalIDs: map[string][16]byte{}, committed: map[status.Place]bool{},
	}
}

type topicView struct {
	askedAt time.Time
	topics  stage.Topics
}

// SawTopics tells the stages how the inputs and the results topic were when asked at a time.
func (j *Job) SawTopics(askedAt time.Time, topics map[string]kafka.TopicInfo) {
	j.topics.Store(&topicView{askedAt, TopicsOf(topics)})
}

// hold notes what a stage holds, and returns its room.
func (j *Job) hold(at status.Place, duty stage.Duty, bytes int64) (room stage.Room) {
	j.locked(func() { room = j.holdings.Put(at, duty, bytes) })
	room.OtherBytes += j.Tables.Bytes()
	return room
}

func (j *Job) hasCommitted(at status.Place) (committed bool) {
	j.locked(func() { committed = j.committed[at] })
	return committed
}

const maxNotes = 20

// Warn logs a sentence once, and keeps it for the status with the last time that it was said.
func (j *Job) Warn(sentence string) {
	j.locked(func() {
		others := slices.DeleteFunc(slices.Clone(j.notes), func(n status.Note) bool { return n.Text == sentence })
		if len(others) == len(j.notes) {
			j.Log.Warn(sentence)
		}
		j.notes = append(others[max(len(others)-maxNotes+1, 0):], status.Note{Text: sentence, AtMs: time.Now().UnixMilli()})
	})
}

// Report returns what the stages have committed, and the latest warnings.
func (j *Job) Report() (status.Totals, []status.Note) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.totals, j.notes
}

func (j *Job) locked(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
}
