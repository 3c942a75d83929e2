package stage

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/kept"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// This file follows the state log. It looks back from the log's end for the last
// checkpoint, reads the chunks that this names, and then takes each further commit.

const (
	// The search for a checkpoint begins so many offsets before the end, where it nearly always is.
	firstSearchOffsets = 4
	searchGrowth       = 16
	// heldBackBytes is how much of a commit waits for its checkpoint, so that reads go on meanwhile.
	heldBackBytes = 4 << 20
)

// LogEnds is where a state log begins and ends.
type LogEnds struct {
	Start int64
	// StableEnd is where the first open transaction begins, or else End, the high watermark.
	StableEnd, End int64
}

// LogFacts is how the fetching of a state log stands.
type LogFacts struct {
	// Position is the offset of the next record, and Waiting is set if records have been fetched.
	Position int64
	Waiting  bool
	// StableEnd is as of the last fetch, and Unreached is set if that failed.
	StableEnd int64
	Unreached bool
}

// follower is a stage's place in its state log, and what it has made of the log so far.
type follower struct {
	// listed is set once ends is known, on the present connection and since any fence.
	listed bool
	ends   LogEnds
	// topicID is that of the topic in which position lies. seeking is set until the caller has been told of a jump.
	topicID  [16]byte
	position int64
	seeking  bool
	// servedAt is when the log last gave something, or had nothing to give. stableEnd is as of the last fetch.
	servedAt  time.Duration
	stableEnd int64

	// searched is set once the last checkpoint has been found, or shown not to exist.
	searched bool
	search   search
	// checkpoint is the latest that is known, as it is stored. It is nil if there is none.
	checkpoint       *state.Checkpoint
	checkpointOffset int64

	// query and reader are nil until there is a checkpoint to restore.
	query  *query.Query
	reader *state.Reader
	// keptNotes is what to log at a takeover about aggregates that are kept up.
	keptNotes []string
	// beganFenced is set if nobody else can have written since the search began.
	beganFenced bool
	// heldBack has the chunks of the next commit, as long as they are few.
	heldBack      []state.Record
	heldBackBytes int
	// bytesRead counts from the last search, and bytesCopied is the part of it that was read as a copy.
	bytesRead, bytesCopied int64
	// view is what reads see. Its Query is nil while the state is no commit's.
	view View
}

// search is one look back from the end of the log.
type search struct {
	offsets int64
	// found is the last record with the checkpoint's key so far, if its Key is set.
	found state.Record
}

// Described takes the job's topics.
func (s *Stage) Described(topics Topics) {
	s.topics = topics
	s.takeover.described = s.duty == Own
	if id := topics[s.StateTopic()].ID; id != s.topicID {
		s.startOver()
		s.topicID = id
	}
}

// LogListed takes the ends of the state log.
func (s *Stage) LogListed(ends LogEnds) {
	if s.searched && (s.position > ends.End || s.position < ends.Start) {
		s.startOver()
	}
	s.ends = ends
	s.listed = true
	s.servedAt = s.now.Elapsed
	if !s.searched {
		s.beganFenced = s.takeover.fenced
		s.lookBack(firstSearchOffsets)
	}
}

// target is the offset up to which the log must be read.
func (s *Stage) target() int64 {
	if s.takeover.fenced {
		// The commit that was fenced may still be completing, and lies beyond the stable end.
		return s.ends.End
	}
	return s.ends.StableEnd
}

func (s *Stage) lookBack(offsets int64) {
	s.search = search{offsets: offsets}
	s.seek(s.target() - offsets)
}

func (s *Stage) seek(offset int64) {
	s.position = max(offset, s.ends.Start)
	s.seeking = true
}

func (s *Stage) learnLog(log LogFacts) {
	if log.Waiting || log.Position != s.position || log.Position >= s.target() {
		s.servedAt = s.now.Elapsed
	}
	s.position = log.Position
	s.stableEnd = log.StableEnd
	if !s.searched && s.position >= s.target() {
		s.endSearch()
	}
	s.noteLevel(log)
}

// LogStall says why the state log has given nothing for a while, though there is more to read. It is empty if the log is not stalled.
func (s *Stage) LogStall() string {
	const stalledAfter = 5 * time.Second
	if !s.listed || s.position >= s.target() || s.now.Elapsed-s.servedAt < stalledAfter {
		return ""
	}
	log := fmt.Sprintf("partition %d of %s", s.options.Shard, s.StateTopic())
	if s.position >= s.stableEnd && s.position >= s.ends.StableEnd {
		return "an open transaction hides the end of " + log + ". If it is still open after a minute, " +
			"find it with `kafka-transactions.sh find-hanging`, and end it with `kafka-transactions.sh abort`"
	}
	return "the leader of " + log + " does not give its records"
}

func (s *Stage) endSearch() {
	found := s.search.found
	sawWholeLog := s.target()-s.search.offsets <= s.ends.Start
	switch {
	case found.Value != nil:
		checkpoint, err := state.DecodeCheckpoint(found.Value)
		if err != nil {
			s.turnDown(ExplainState(err, s.StateTopic(), s.options.Shard))
			return
		}
		s.beginRestore(checkpoint, found.Offset)
	case found.Key != nil || sawWholeLog:
		s.searched = true
		s.view = View{}
	default:
		s.lookBack(s.search.offsets * searchGrowth)
	}
}

func (s *Stage) beginRestore(c *state.Checkpoint, offset int64) {
	s.checkpoint = c
	s.checkpointOffset = offset
	if err := s.judge(c); err != nil {
		s.turnDown(err)
		return
	}
	// What was kept for reads goes now, since there is room for the state only once.
	s.view = View{}
	job, notes := kept.Spec(s.spec, c)
	q, err := s.newQuery(job)
	if err != nil {
		s.turnDown(err)
		return
	}
	s.query = q
	if s.options.Kind != status.Router {
		s.keptNotes = notes
	}
	s.searched = true
	if s.reader, err = state.NewReader(c, job.Columns, q.Sections()...); err != nil {
		s.LogFailed(err)
		return
	}
	s.seek(c.FirstOffset)
}

func (s *Stage) newQuery(job *spec.Spec) (*query.Query, error) {
	if s.options.Kind == status.Router {
		return query.None(job), nil
	}
	q, err := query.New(job)
	if err != nil {
		return nil, Refusal(err.Error())
	}
	return q, nil
}

// judge says why the stage cannot take up a checkpoint.
func (s *Stage) judge(c *state.Checkpoint) error {
	if err := CheckReplaced(c, s.spec); err != nil {
		return err
	}
	if c.Format == 1 && s.duty != Own {
		return Refusal("its owner writes state in format 1, which cannot be followed")
	}
	return Accept(c, s.spec)
}

// Follow takes the next records of the state log. After it, the caller moves past them all.
func (s *Stage) Follow(records []state.Record) {
	for _, record := range records {
		s.bytesRead += int64(len(record.Value))
		if err := s.follow(record); err != nil {
			s.LogFailed(err)
			return
		}
		s.position = record.Offset + 1
	}
}

func (s *Stage) follow(record state.Record) error {
	switch {
	case !s.searched:
		if record.IsCheckpoint() {
			s.search.found = cloneRecord(record)
		}
		return nil
	case s.reader == nil:
		// The log had no state, and is getting some.
		return state.ErrReshaped
	case record.IsCheckpoint():
		return s.settle(record)
	case s.view.Query != nil && s.heldBackBytes+len(record.Value) <= heldBackBytes:
		s.heldBack = append(s.heldBack, cloneRecord(record))
		s.heldBackBytes += len(record.Key) + len(record.Value)
		return nil
	}
	if err := s.applyHeldBack(); err != nil {
		return err
	}
	return s.reader.Apply(record)
}

func cloneRecord(r state.Record) state.Record {
	return state.Record{Offset: r.Offset, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
}

func (s *Stage) applyHeldBack() error {
	records := s.heldBack
	s.heldBack = nil
	s.heldBackBytes = 0
	s.view = View{}
	for _, record := range records {
		if err := s.reader.Apply(record); err != nil {
			return err
		}
	}
	return nil
}

// settle makes a commit visible.
func (s *Stage) settle(record state.Record) error {
	if record.Offset < s.checkpointOffset {
		// This commit is older than the one being restored, and its first chunks were not read.
		return nil
	}
	if record.Value == nil {
		return state.ErrReshaped
	}
	c, err := state.DecodeCheckpoint(record.Value)
	if err != nil {
		return err
	}
	if err := s.applyHeldBack(); err != nil {
		return err
	}
	if err := s.reader.Settle(c); err != nil {
		return err
	}
	s.checkpoint = c
	s.checkpointOffset = record.Offset
	s.resolveDoubt()
	return s.show()
}

func (s *Stage) show() error {
	inputs, err := s.reader.Inputs()
	if err != nil {
		return err
	}
	s.view = View{Query: s.query, WatermarkMs: s.checkpoint.WatermarkMs, Passed: inputs}
	return nil
}

// settled reports whether the state is exactly that of the last checkpoint, with nothing read after it.
func (s *Stage) settled() bool {
	return s.searched && (s.reader == nil || s.view.Query != nil && len(s.heldBack) == 0)
}

// LogFailed says that the state log cannot be read on from its position.
func (s *Stage) LogFailed(err error) {
	// Without a fence, damage may be no more than the cleaner having overtaken the reader.
	isCertain := s.beganFenced && !errors.Is(err, state.ErrReshaped)
	s.startOver()
	switch {
	case isCertain:
		s.Failed(ExplainState(err, s.StateTopic(), s.options.Shard))
	case !s.takeover.fenced && !errors.Is(err, state.ErrReshaped):
		s.rest()
	}
}

// startOver forgets the state, so that the log is searched again.
func (s *Stage) startOver() {
	s.follower = follower{topicID: s.topicID, checkpointOffset: -1}
}

// View is what a read sees of a stage.
type View struct {
	Query *query.Query
	// WatermarkMs is the committed watermark.
	WatermarkMs int64
	// Passed says up to where each input has had its effect. For a router, that is as far as it has committed.
	Passed []state.Input
}

// View returns the stage's state, which is valid until the next call of another
// method. After an error that is what the stage held then, until a restore begins.
func (s *Stage) View() (view View, ok bool) {
	if s.run != nil {
		return s.run.view(), true
	}
	return s.view, s.view.Query != nil
}

// Settling reports whether there is no view only because a large commit is being applied.
func (s *Stage) Settling() bool { return s.copy.hasCaughtUp && s.reader != nil && s.view.Query == nil }

// BytesRead returns how much of the state log has been read since it was last searched.
func (s *Stage) BytesRead() int64 { return s.bytesRead }

// BytesCopied returns how much of BytesRead an owner had read before the shard became its own.
func (s *Stage) BytesCopied() int64 { return s.bytesCopied }

// WantsLog is false for a stage that waits, and will seek before it reads its log again.
func (s *Stage) WantsLog() bool { return s.listed }
