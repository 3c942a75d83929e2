package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reads"
	"github.com/tidemark-stream/tidemark/watermark"
)

// An asker reads from every process, and checks each answer against what had been sent by its as_of.
type asker struct {
	*story
	// committedAtMs is when each event could first be listed.
	committedAtMs []int64
	// ending is set once a last run may close every window.
	ending bool
}

// Through all faults, no answer lacks an event from before its as_of, and none has an event twice.
func reading(s *story) {
	s.send(pick[int64](s.random, 0, 20_000))
	s.traffic.HugeBatches = false
	s.set("LATE_SCOPE=partition", "IDLE_TIMEOUT=off", "READ_ADDR=127.0.0.1:9311")
	a := &asker{story: s}
	s.everyTick = func() {
		s.AnswersReads = true
		for len(a.committedAtMs) < len(s.traffic.Events) {
			a.committedAtMs = append(a.committedAtMs, s.NowMs())
		}
		a.askAll()
		s.after(s.upTo(TickMs*time.Millisecond), a.askAll)
	}
	s.play(false)

	// A last event in each partition lets the paused ones go on. Once all is read, as_of must follow the clock everywhere.
	for _, log := range s.traffic.Logs {
		s.traffic.Send(log, s.NowMs(), s.NowMs())
	}
	s.traffic.Seal()
	s.everyTick()
	s.wantProgress(watermark.None)
	// Near MAX_STATE a replica that works keeps no copy, and rightly refuses. With room again, the copies must come back.
	s.OtherBytes = 0
	last := s.traffic.Events[len(s.traffic.Events)-1]
	isFresh := func() bool {
		return !slices.ContainsFunc(s.processes, func(p *process) bool { return a.ask(p, len(s.traffic.Events)-1) < s.NowMs()-time.Second.Milliseconds() })
	}
	if !s.RunUntil(s.patience(), isFresh) {
		for i, p := range s.processes {
			text, err := p.answer(last.Key, last.Ms)
			s.Logf("at %s, process %d answers %s (%v)", output.Time(s.NowMs()), i, text, err)
		}
		s.Fatalf("the faults have healed, but some process has no fresh answer for %+v:%s", last, s.describe())
	}
	a.ending = true
	s.end()
	s.wantNoneLate()
}

func (a *asker) askAll() {
	for _, p := range a.processes {
		if n := len(a.committedAtMs); n > 0 && !p.dead {
			a.ask(p, n-1-a.random.IntN(min(n, 40)))
		}
	}
}

// ask asks for the window of an event, and returns the answer's as_of, or 0 if there is none.
func (a *asker) ask(p *process, event int) (asOfMs int64) {
	e := a.traffic.Events[event]
	text, err := p.answer(e.Key, e.Ms)
	if refusal, ok := errors.AsType[reads.Refusal](err); ok && refusal.Status != reads.BadRequest {
		if refusal.Status == reads.Gone && !a.ending && a.traffic.NewestMs-BoundMs < e.Ms {
			a.Fatalf("the window of %+v is said to be closed, before any watermark has passed it", e)
		}
		return 0
	}
	var answer struct {
		AsOf    time.Time `json:"as_of"`
		Windows []struct {
			Start time.Time `json:"window_start"`
			End   time.Time `json:"window_end"`
			Count int
		}
	}
	if err := errors.Join(err, json.Unmarshal(text, &answer)); err != nil {
		a.Fatal(err)
	}
	asOfMs = answer.AsOf.UnixMilli()
	if asOfMs > a.NowMs() || len(answer.Windows) == 0 && a.committedAtMs[event] < asOfMs {
		a.Fatalf("at %d, the answer for %+v is %s", a.NowMs(), e, text)
	}
	for _, w := range answer.Windows {
		promised, sent := 0, 0
		for i, other := range a.traffic.Events {
			if other.Key != e.Key || other.Ms < w.Start.UnixMilli() || other.Ms >= w.End.UnixMilli() {
				continue
			}
			sent++
			if a.committedAtMs[i] < asOfMs {
				promised++
			}
		}
		if w.Count < promised || w.Count > sent {
			a.Fatalf("%s should count from %d to %d events", text, promised, sent)
		}
	}
	return asOfMs
}

func TestReadsGoOnWhileKafkaIsAway(t *testing.T) {
	s := newScene(t, 1, "READ_ADDR=127.0.0.1:9311")
	s.AnswersReads = true
	s.send(0, 10, 20)
	s.after(5 * time.Second)
	p := s.processes[0]
	s.cutOff(0, time.Hour)
	s.after(time.Second)
	before, _ := p.answer("a", pastMs)
	p.workers[s.logs[0].Place].stage.Failed(errKafka)
	s.KafkaAway = true
	s.after(time.Minute)
	if after, err := p.answer("a", pastMs); err != nil || !bytes.Equal(after, before) || !bytes.Contains(after, []byte(`"count":2`)) {
		t.Errorf("got %s (%v), want %s", after, err, before)
	}
}
