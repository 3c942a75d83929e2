package shard

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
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

// Bounds say where a bounded run ends.
type Bounds struct {
	// Ends are by topic and partition, and go with the ticket: see stage.Post.
	Ticket int64
	Ends   map[string]map[int32]int64
	// Finished is set if every shard had finished for good before this process began.
	Finished bool
}

// Job is what the stages of one process share.
type Job struct {
	Setup
	Bounds
	Board *board.Board
	// All stages share one budget for what they fetch, and one for what they write.
	fetched *consumer.Memory
	written *sink.Memory
	// restoring admits a few stages at a time, since each reads its state with a budget of its own.
	restoring *semaphore.Weighted
	// StateLimitBytes is for all stages together; 0 is no limit.
	StateLimitBytes int64

	stateBytes atomic.Int64
	topics     atomic.Pointer[topicView]
	resultsID  atomic.Pointer[[16]byte]

	mu     sync.Mutex
	totals status.Totals
	notes  []status.Note
	// What is known to have existed: the internal topics, and a commit of these transactional ids.
	internalIDs map[string][16]byte
	committed   map[string]bool
}

// NewJob returns a job that has done nothing yet.
func NewJob(setup Setup, stateLimitBytes int64) *Job {
	return &Job{
		Setup: setup, Board: board.New(&setup.Spec, setup.Log), StateLimitBytes: stateLimitBytes,
		fetched: consumer.NewMemory(consumer.DefaultMemory), written: sink.NewMemory(), restoring: semaphore.NewWeighted(2),
		internalIDs: map[string][16]byte{}, committed: map[string]bool{},
	}
}

type topicView struct {
	askedAt time.Time
	topics  map[string]kafka.TopicInfo
}

// SawTopics tells the stages how the inputs and the results topic were when asked at a time.
func (j *Job) SawTopics(askedAt time.Time, topics map[string]kafka.TopicInfo) {
	j.topics.Store(&topicView{askedAt, topics})
}

// StateBytes is the size of the state of all stages, and of the tables.
func (j *Job) StateBytes() int64 { return j.stateBytes.Load() + j.Tables.Bytes() }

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
