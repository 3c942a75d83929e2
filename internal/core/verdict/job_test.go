package verdict_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
)

const tick = 250 * time.Millisecond

var start = time.Date(2026, 3, 14, 9, 0, 3, 0, time.UTC)

// job is a real stage that reads logs in memory, in simulated time.
type job struct {
	*testing.T
	spec       spec.Spec
	stage      *stage.Stage
	partitions []*partition
	elapsed    time.Duration
	answer     []stage.End

	// What the shell would report.
	failure, trouble  string
	tables            []status.Table
	throttled, frozen bool
	busy              bool
	busyMs            int64

	shown     status.Stage
	history   status.History
	judgement verdict.Judgement
	// verdicts counts the looks that gave each level and cause.
	verdicts map[string]int
}

type partition struct {
	status.Source
	log  []event.Record
	next int
	// pace limits the records that are fetched in a tick; it is negative for none.
	pace, fetched int
	// hiddenFrom is where an open transaction begins, if it is positive.
	hiddenFrom int
	trouble    string
	blocked    error
}

// newJob has some partitions of each input topic, which is "events" unless a setting says otherwise.
func newJob(t *testing.T, partitions int32, settings ...string) *job {
	environ := map[string]string{"BROKERS": "127.0.0.1:1", "INPUT_TOPIC": "events", "TIME_FIELD": "ts", "KEY_FIELDS": "none", "WINDOW_SIZE": "10s"}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		environ[name] = value
	}
	var variables []string
	for name, value := range environ {
		variables = append(variables, spec.Prefix+name+"="+value)
	}
	cfg, err := config.Load(variables, true)
	if err != nil {
		t.Fatal(err)
	}
	j := &job{T: t, spec: cfg.Spec, verdicts: map[string]int{}}
	j.stage = stage.New(stage.Options{
		Spec: &j.spec, Place: status.Place{Kind: status.Windows}, Write: func(pipeline.Output) {}, StateLimitBytes: max(cfg.MaxStateBytes, 0),
	})
	topics := stage.Topics{cfg.StateTopic: {MaxBytes: 1 << 20}}
	for _, topic := range cfg.InputTopics {
		topics[topic] = stage.Topic{Partitions: partitions}
		for p := range partitions {
			j.partitions = append(j.partitions, &partition{Source: status.Source{Topic: topic, Partition: p}})
		}
	}
	j.takeOver(topics)
	return j
}

// takeOver has the stage find an empty state log.
func (j *job) takeOver(topics stage.Topics) {
	for !j.stage.Running() {
		switch plan := j.stage.Step(j.now(), &stage.Facts{Duty: stage.Own}); plan.Action {
		case stage.DescribeTopics:
			j.stage.Described(topics)
		case stage.ListLog:
			j.stage.LogListed(stage.LogEnds{})
		case stage.Fence:
			j.stage.Fenced()
		case stage.ListOffsets:
			j.stage.Start(stage.Offsets{})
		case stage.SeekLog:
		default:
			j.Fatalf("the plan is %+v", plan)
		}
	}
}

func (j *job) now() stage.Time {
	return stage.Time{Elapsed: j.elapsed, WallMs: start.Add(j.elapsed).UnixMilli()}
}

// send writes an event whose producer's clock is slow by some time. Its other members follow its ts.
func (j *job) send(input int, slow time.Duration, members ...string) {
	j.write(input, "{"+strings.Join(append([]string{fmt.Sprint(`"ts":`, j.now().WallMs-slow.Milliseconds())}, members...), ",")+"}")
}

func (j *job) write(input int, value string) {
	p := j.partitions[input]
	p.log = append(p.log, event.Record{Topic: p.Topic, Partition: p.Partition, Offset: int64(len(p.log)), TimestampMs: j.now().WallMs, Value: []byte(value)})
}

// pass lets some seconds pass, and calls the producers at the start of each.
func (j *job) pass(seconds int, producers ...func()) {
	for range seconds {
		for _, produce := range producers {
			produce()
		}
		for range time.Second / tick {
			j.elapsed += tick
			if !j.frozen {
				j.work()
			}
			j.look()
		}
	}
}

// steady is a producer of one event a second.
func (j *job) steady(input int, slow time.Duration, members ...string) func() {
	return func() { j.send(input, slow, members...) }
}

func (p *partition) readable() int {
	end := len(p.log)
	if p.hiddenFrom > 0 {
		end = p.hiddenFrom
	}
	if p.pace != 0 {
		end = min(end, p.next+p.pace-p.fetched)
	}
	if p.trouble != "" {
		return 0
	}
	return max(end-p.next, 0)
}

func (j *job) work() {
	if j.busy {
		j.busyMs += tick.Milliseconds()
	}
	for _, p := range j.partitions {
		p.fetched = 0
	}
	for more := true; more; {
		facts := stage.Facts{Duty: stage.Own, Ends: j.answer}
		for _, p := range j.partitions {
			facts.Inputs = append(facts.Inputs, stage.InputFacts{Offset: int64(p.next), Waiting: p.readable() > 0})
		}
		plan := j.stage.Step(j.now(), &facts)
		if plan.Err != nil {
			j.Fatal(plan.Err)
		}
		j.stage.Drain()
		j.answer = nil
		more = plan.Action == stage.Commit || plan.Probe || plan.Action == stage.Wait && plan.WakeAt == j.elapsed
		for i := 0; plan.Probe && i < len(j.partitions); i++ {
			j.answer = append(j.answer, stage.End{Offset: int64(len(j.partitions[i].log)), Trouble: j.partitions[i].trouble})
		}
		if plan.Action == stage.Commit {
			j.stage.Checkpoint()
			j.stage.Committed(j.now(), j.stage.StateOffset()+1)
			continue
		}
		for _, read := range plan.Reads {
			more = j.read(read) || more
		}
	}
	j.shown = j.stage.Report()
	for i, p := range j.partitions {
		shown := &j.shown.Partitions[i]
		shown.Hidden = shown.Stalled && p.hiddenFrom > 0 && p.next >= p.hiddenFrom
	}
	j.shown.StartedAtMs = start.UnixMilli()
	j.shown.BusyMs = j.busyMs
}

var errRegistry = errors.New("the registry does not answer for schema 7")

func (j *job) read(read stage.Read) (moved bool) {
	p := j.partitions[read.Input]
	batch := event.Batch{Blocked: p.blocked}
	if p.blocked == nil {
		j.stage.Decoder().DecodeBatch(p.log[p.next:][:min(p.readable(), read.MaxRecords)], j.now().WallMs, &batch)
	}
	taken := j.stage.Take(read.Input, &batch)
	j.stage.Drain()
	p.next += taken
	p.fetched += taken
	return taken > 0
}

func (j *job) look() {
	s := status.Snapshot{
		AtMs: j.now().WallMs, Role: status.Active, Failure: j.failure, Trouble: j.trouble, Tables: j.tables,
		Stages: []status.Stage{j.shown}, Peers: []status.Peer{{Place: j.shown.Place}},
	}
	if j.throttled {
		s.ThrottledUntilMs = s.AtMs + 500
	}
	j.judgement = verdict.Judge(&j.spec, j.history.Add(s))
	j.verdicts[string(j.judgement.Verdict.Level)]++
	j.verdicts[string(j.judgement.Verdict.Cause)]++
}

// expect checks the verdict's level and cause, and its words. Those that begin with ! must not occur.
func (j *job) expect(levelAndCause string, words ...string) {
	j.Helper()
	v := j.judgement.Verdict
	if got := fmt.Sprint(v.Level, " ", v.Cause); got != levelAndCause {
		j.Errorf("after %s the verdict is %+v, want %s", j.elapsed, v, levelAndCause)
	}
	j.mentions(v.Reason+"; "+v.Advice, words...)
}

func (j *job) mentions(text string, words ...string) {
	j.Helper()
	for _, word := range words {
		if absent, ok := strings.CutPrefix(word, "!"); strings.Contains(text, absent) == ok {
			j.Errorf("after %s, %q does not fit %q", j.elapsed, word, text)
		}
	}
}

// never checks that no verdict so far had one of some levels or causes.
func (j *job) never(levelsOrCauses ...string) {
	j.Helper()
	for _, name := range levelsOrCauses {
		if j.verdicts[name] > 0 {
			j.Errorf("%d verdicts were %s, of %v; the last is %+v", j.verdicts[name], name, j.verdicts, j.judgement.Verdict)
		}
	}
}

func (j *job) heldBy() *status.Hold { return j.judgement.Stages[0].HeldBy }

func (j *job) findings() string { return fmt.Sprint(j.judgement.Findings) }
