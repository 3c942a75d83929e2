package monitor

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
)

func TestLogTellsOfAFaultOnceAndOfItsEnd(t *testing.T) {
	var log strings.Builder
	s, at := flowing(), now
	m := monitorOf(s)
	journal := newJournal(slog.New(slog.NewTextHandler(&log, nil)))
	m.now = func() time.Time { return at }
	pass := func(d time.Duration) string {
		log.Reset()
		for until := at.Add(d); at.Before(until); at = at.Add(lookInterval) {
			stage := &s.Stages[0]
			stage.AtMs = at.UnixMilli()
			stage.Partitions[0].ReadAtMs = at.UnixMilli()
			stage.Partitions[0].NewestMs = at.UnixMilli()
			journal.write(m.Look())
		}
		return log.String()
	}

	if lines := pass(time.Minute); lines != "" {
		t.Errorf("a healthy job logged %s", lines)
	}
	s.Stages[0].Tallies[1].Late = 1
	_, judgement := m.Look()
	if lines := pass(40 * time.Second); strings.Count(lines, "\n") != 1 || !strings.Contains(lines, judgement.Verdict.Reason) || !strings.Contains(lines, "cause=late_events") {
		t.Errorf("for %+v the log has %s", judgement.Verdict, lines)
	}
	if lines := pass(time.Minute); strings.Count(lines, "\n") != 1 || !strings.Contains(lines, "well again") {
		t.Errorf("at its end the log has %s", lines)
	}
}

func TestConclusionGivesTheShareThatIsMissing(t *testing.T) {
	var log strings.Builder
	m := monitorOf(status.Snapshot{Totals: status.Totals{Counts: status.Counts{Aggregated: 156, Late: 78}}})
	m.options.Log = slog.New(slog.NewTextHandler(&log, nil))
	m.Conclude()
	if want := `level=WARN msg="the results lack some of the input: 78 of 234 records (33%) were late, and went to events.late"`; !strings.Contains(log.String(), want) {
		t.Errorf("the log has %s", log.String())
	}
}

// A replica that Kafka's absence has cost its shards starts over, and knows nothing of the job.
func TestLogGivesNoAllClearWhileTheReplicaRejoins(t *testing.T) {
	var log strings.Builder
	journal := newJournal(slog.New(slog.NewTextHandler(&log, nil)))
	journal.unwell = true
	s := status.Snapshot{Role: status.Starting, AtMs: now.UnixMilli()}
	well := verdict.Judgement{Verdict: status.Verdict{Level: status.OK}}
	journal.write(s, well)
	if log.Len() > 0 {
		t.Errorf("while joining, the log has %s", &log)
	}
	s.Role = status.Active
	s.AtMs += lastingMs
	journal.write(s, well)
	if !strings.Contains(log.String(), "well again") {
		t.Errorf("once at work, the log has %q", &log)
	}
}
