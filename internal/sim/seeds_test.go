package sim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the seed that it begins with")
)

var layouts = [][]string{nil, {"SHARDS=2", "KEYS_ARE_PARTITIONED=true"}, {"SHARDS=3"}}

// A story is a world, what was sent to it, and what may be expected of it.
type story struct {
	*World
	*testing.T
	random   *rand.Rand
	traffic  *Traffic
	settings []string
	// everyTick, if set, follows each tick of traffic.
	everyTick func()
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// The plots. Each chooses its traffic and settings, plays, and checks.
var plots = []func(*story){liveInBound, skewedInBound, unruly, oneAnswer, queries, series, losses, reading}

func TestSeeds(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &story{T: t, random: rand.New(rand.NewPCG(seed, 0))}
			s.settings = slices.Concat(Usual, pick(s.random, layouts...), pick(s.random, Shapes...))
			s.set("STANDBYS=" + pick(s.random, "0", "1", "1", "all"))
			defer func() {
				if t.Failed() {
					t.Logf("settings: %s", strings.Join(s.settings, " | "))
				}
			}()
			plots[seed%uint64(len(plots))](s)
		})
	}
}

func (s *story) set(settings ...string) { s.settings = append(s.settings, settings...) }
func (s *story) chance(n int) bool      { return s.random.IntN(n) == 0 }

func (s *story) send(maxSkewMs int64) {
	partitions := 2 + s.random.IntN(7)
	if s.chance(25) {
		partitions = 20 + s.random.IntN(100)
	}
	s.traffic = NewTraffic(s.random.Uint64(), partitions, maxSkewMs)
	s.traffic.HugeBatches = s.chance(3)
	if partitions > 8 || s.chance(6) {
		s.traffic.Turn = 1 + s.random.IntN(8)
	}
}

func (s *story) write(ticks int) {
	for range ticks {
		s.traffic.Write(s.NowMs())
		if s.everyTick != nil {
			s.everyTick()
		}
		s.World.Run(TickMs * time.Millisecond)
	}
}

// play runs a faulty job on a backlog and then live, perhaps after some bounded runs.
func (s *story) play(boundedRuns bool) {
	s.World = New(s.T, s.random.Uint64(), Load(s.T, s.settings...), s.traffic.Logs)
	s.StateLimitBytes = 1 << 30
	s.Replicas = 1 + s.random.IntN(3)
	s.CheckCopies = true
	if s.chance(4) {
		s.OtherBytes = s.StateLimitBytes * 81 / 100 // only the holders are read
	}
	if s.chance(5) {
		s.SchemaEvery, s.SchemaDelay = 25, s.upTo(3*time.Second)
	}
	if s.chance(5) {
		s.QuotaBytes = 20 << 10
	}
	s.write(pick(s.random, 0, 0, 40))
	for boundedRuns && s.chance(3) {
		s.Faulty = true
		s.Start(spec.CaughtUp)
		s.write(s.random.IntN(10))
		s.wantComplete()
	}
	s.Faulty = true
	s.Start(spec.Never)
	s.write(40)
	s.traffic.Seal()
}

// patience is the time that a healed job gets. It has the longest fault to sit out.
func (s *story) patience() time.Duration {
	return 45*time.Second + time.Duration(len(s.traffic.Events))*(40*time.Millisecond)
}

func (s *story) describe() (text string) {
	for i, p := range s.processes {
		text += fmt.Sprintf("\nprocess %d, member %t, %+v", i, p.isMember, p.duties)
		for _, k := range p.sortedWorkers() {
			text += fmt.Sprintf("\n %s %d at %d, running %t, %+v", k.Kind, k.Shard, k.log.committedMs, k.stage.Running(), *k.post())
			for _, r := range k.readers {
				text += fmt.Sprintf("\n  partition %d: read %d, fetched %d, of %d", r.log.Number, r.position, r.next, min(r.stop, r.log.End()))
			}
		}
	}
	return text
}

func (s *story) wantComplete() {
	s.Faulty = false
	if !s.RunUntil(s.patience(), s.Complete) {
		s.Fatalf("the faults have healed, but the bounded run does not end:%s", s.describe())
	}
	for _, log := range s.Input {
		if stop := s.bounds.Ends[log.Topic][log.Number]; s.Committed(log) != stop {
			s.Fatalf("a bounded run ended at offset %d of partition %d, not at %d", s.Committed(log), log.Number, stop)
		}
	}
}

// wantProgress checks that, once the faults heal, all is committed and the watermark reaches ms.
func (s *story) wantProgress(ms int64) {
	s.Faulty = false
	if !s.RunUntil(s.patience(), func() bool { return s.Settled(ms) }) {
		s.Fatalf("the faults have healed, but records are unread or a watermark is short of %d:%s", ms, s.describe())
	}
}

func (s *story) end() {
	s.Faulty = true
	s.Start(spec.End)
	s.World.Run(s.upTo(time.Second))
	s.wantComplete()
}

// wantAccounts checks that every record is counted once, and that the results
// are those of the events that were not late.
func (s *story) wantAccounts() (late int64) {
	counts := s.Counts
	sent := s.traffic.Events
	diverted := s.Outputs.Diverted
	onTime := slices.DeleteFunc(slices.Clone(sent), func(e Sent) bool { return diverted[e.Source] == pipeline.Late })
	invalid := counts.Invalid["decode"]
	if counts.Aggregated != int64(len(onTime)) || counts.Aggregated+counts.Late != int64(len(sent)) ||
		invalid+counts.Tombstones != s.traffic.Others || counts.Late+invalid != int64(len(diverted)) {
		s.Fatalf("%d events and %d other records were sent, and %d diverted, but the counts are %+v", len(sent), s.traffic.Others, len(diverted), counts)
	}
	got, aggregated := map[Window]Total{}, int64(0)
	for w, r := range s.Outputs.Current {
		got[w] = r.Total
		aggregated += r.Count
	}
	switch want := TotalsOf(s.spec.Windows, onTime); {
	case s.spec.Windows.Kind == windows.Session && (counts.Late > 0 || s.traffic.Stragglers):
		// Sessions that closed before a straggler came stay apart, so only the sum is known.
		if aggregated != counts.Aggregated {
			s.Fatalf("the sessions hold %d events, want %d", aggregated, counts.Aggregated)
		}
	case counts.PartlyLate == 0 && !maps.Equal(got, want):
		s.Fatalf("the results differ from the model:\n got %v\nwant %v", got, want)
	}
	return counts.Late + counts.PartlyLate
}

// inBound adds settings for input within the bound. An event exactly at the
// watermark may touch a session that has just fired, unless its partition judges it.
func (s *story) inBound() {
	s.set("OUTPUT_TIMESTAMP="+pick(s.random, "end", "earliest", "latest"), pick(s.random, "PUBLISH_WATERMARKS=true", "EARLY_INTERVAL=700ms"))
	if s.chance(2) || slices.Contains(s.settings, "WINDOW=session") {
		s.set("LATE_SCOPE=partition")
	}
}

func (s *story) wantNoneLate() {
	if late := s.wantAccounts(); late > 0 {
		s.Errorf("%d events are late", late)
	}
}

// Partitions do go idle here. As they are passed only on proof, that makes no live event late.
func liveInBound(s *story) {
	s.send(0)
	s.traffic.HugeBatches = false // a producer that lingers breaks the bound
	s.inBound()
	s.play(false)
	s.wantProgress(s.newestWatermark())
	s.end()
	s.wantNoneLate()
}

func (s *story) newestWatermark() int64 {
	// A percentile does not follow a few events that are far ahead.
	if len(s.traffic.Events) == 0 || s.spec.Watermark.Kind == spec.Percentile {
		return watermark.None
	}
	return s.traffic.NewestMs - BoundMs
}

func skewedInBound(s *story) {
	s.send(20_000)
	s.inBound()
	s.set("IDLE_TIMEOUT=off")
	s.play(false)
	for _, log := range s.traffic.Logs {
		s.traffic.Send(log, s.NowMs(), s.NowMs())
	}
	s.traffic.Seal()
	if len(s.traffic.Logs) >= s.spec.Shards {
		s.wantProgress(s.newestWatermark())
	}
	s.end()
	s.wantNoneLate()
}

func unruly(s *story) {
	s.send(6000)
	s.traffic.Stragglers = true
	s.set(pick(s.random, "ALLOWED_LATENESS=1500ms", "MAX_HOLD=3s", "IDLE_ADVANCE=true", "PUBLISH_WATERMARKS=true", "WATERMARK_INTERVAL=300ms", "WATERMARK=percentile"))
	if !slices.Contains(s.settings, "PUBLISH_WATERMARKS=true") && s.chance(2) {
		s.set("EARLY_INTERVAL=500ms")
	}
	s.play(true)
	s.wantProgress(s.newestWatermark())
	s.end()
	s.wantAccounts()
}

// With LATE_SCOPE=partition one log has one answer, whatever happens on the way.
func oneAnswer(s *story) {
	s.send(3000)
	s.traffic.Stragglers = true
	s.set(EveryAggregate, "LATE_SCOPE=partition", "IDLE_TIMEOUT=off", fmt.Sprintf("ALLOWED_LATENESS=%ds", s.random.IntN(3)))
	s.play(false)
	s.end()
	s.wantPlainRun()
}

// A series takes its events in order, so it too has one answer.
func series(s *story) {
	s.send(3000)
	s.traffic.Stragglers = true
	s.set("LATE_SCOPE=partition", "IDLE_TIMEOUT=off", "SERIES_FIELDS=v % 3", "SERIES_FOR="+pick(s.random, "500ms", "3s", "off"))
	columns := "AGGREGATES=count, sum(v), increase(price), count where note != previous(note) as changes, last(running_sum(v)) as total"
	if !slices.Contains(s.settings, "WINDOW=session") {
		columns += ", rate(v), integral(price, 1s), time_avg(running_sum(v)) as mean"
	}
	s.set(columns)
	if slices.Contains(s.settings, "WINDOW=tumbling") && s.chance(2) {
		s.set("WINDOW_SIZE=1s,2s,6s", "EMPTY_WINDOWS=6s")
	}
	if s.chance(2) {
		s.set("EARLY_INTERVAL=600ms")
	}
	s.play(false)
	s.end()
	s.wantPlainRun()
}

func queries(s *story) {
	s.send(3000)
	s.traffic.Retries = true
	s.set("LATE_SCOPE=partition", "IDLE_TIMEOUT=off")
	tumbling := slices.Contains(s.settings, "WINDOW=tumbling")
	sliding := slices.Contains(s.settings, "WINDOW=sliding")
	maybe := func(allowed bool, settings ...string) bool {
		if allowed = allowed && s.chance(2); allowed {
			s.set(settings...)
		}
		return allowed
	}
	maybe(true, "DEDUP_BY=id", "DEDUP_FOR=3s")
	maybe(true, "UNNEST=items as item", "FILTER=item.n > 0", "AGGREGATES=count, sum(v), sum(v * item.n) as w, w / count as mean, last(item.n)")
	maybe(true, "HAVING=count < 3")
	maybe(tumbling || sliding, "EMPTY_WINDOWS=4s")
	maybe(tumbling, "WINDOW_SIZE=1s,2s,6s")
	maybe(tumbling, "WINDOW_ALIGN=local", "TIME_ZONE=Asia/Kathmandu", "WINDOW_OFFSET=0")
	oneShard := !slices.ContainsFunc(s.settings, func(setting string) bool { return strings.HasPrefix(setting, "SHARDS") })
	if !maybe(oneShard && !slices.Contains(s.settings, "WINDOW=session"), "TOP=2 by sum_v") {
		maybe(true, "EARLY_INTERVAL=600ms")
	}
	s.play(false)
	s.end()
	s.wantPlainRun()
}

// wantPlainRun compares with one pipeline that reads the partitions one after the other, undisturbed.
func (s *story) wantPlainRun() {
	job, want := *s.spec, NewOutputs(s.T)
	job.Shards = 1
	write := func(o pipeline.Output) { want.Take(0, Keep(o)) }
	p, err := pipeline.New(pipeline.Options{Spec: &job})
	for _, log := range s.Input {
		p.AddInput(log.Topic, log.Number)
	}
	for i, log := range s.Input {
		for j := 0; j < len(log.Records) && err == nil; j++ {
			err = p.TakeOne(i, log.Records[j], s.NowMs())
			p.FireAll(write)
		}
	}
	if err != nil {
		s.Fatal(err)
	}
	p.Tracker().Resume(watermark.End)
	p.FireAll(write)

	standing := func(o Outputs) map[Window]string {
		texts := map[Window]string{}
		for w, r := range o.Current {
			if !r.Retracted {
				texts[w] = r.Text()
			}
		}
		return texts
	}
	got := standing(s.Outputs)
	wanted := standing(want)
	for w := range maps.Keys(got) {
		wanted[w] += ""
	}
	for w, text := range wanted {
		if got[w] != text {
			s.Fatalf("%v is\n%s\nwhere a plain run gives\n%s", w, got[w], text)
		}
	}
	counts := p.TakeCounts()
	if !maps.Equal(s.Outputs.Diverted, want.Diverted) || s.Counts.Aggregated != counts.Aggregated || s.Counts.Skipped() != counts.Skipped() {
		s.Fatalf("the counts are %+v where a plain run gives %+v", s.Counts, counts)
	}
}

// While the job is down, retention overtakes it or its topic is made anew. It refuses, and once allowed to goes on with what is left.
func losses(s *story) {
	s.send(0)
	s.traffic.HugeBatches = false
	s.set("LATE_SCOPE=partition", "IDLE_TIMEOUT=off")
	s.play(false)
	s.Faulty = false
	s.KillAll()
	s.write(8)
	s.traffic.Seal()
	if !s.loseInput(s.chance(2)) {
		return
	}
	s.MayRefuse = true
	s.Start(spec.Never)
	// A partition that is paused is not fetched, so the end of the input may be needed to come upon the loss.
	if !s.RunUntil(10*time.Second, func() bool { return s.Refusal != nil }) {
		s.Start(spec.CaughtUp)
	}
	if !s.RunUntil(s.patience(), func() bool { return s.Refusal != nil }) || !strings.Contains(s.Refusal.Error(), "ACCEPT_LOST_INPUT") {
		s.Fatalf("with input lost, the refusal is %v:%s", s.Refusal, s.describe())
	}
	s.MayRefuse = false
	s.spec.AcceptLostInput = true
	s.Faulty = true
	s.Start(spec.Never)
	s.write(20)
	s.traffic.Seal()
	s.end()
	s.wantNoneLate()
}

// loseInput removes records that the job has not committed, from Kafka and from the model. It reports whether the job must notice.
func (s *story) loseInput(recreate bool) (lost bool) {
	if slices.ContainsFunc(s.logs, func(l *stageLog) bool { return l.committedCount == 0 }) {
		return false
	}
	for _, log := range s.Input {
		committed := s.Committed(log)
		log.Start = log.End()
		if !recreate {
			log.Start = committed + s.random.Int64N(log.End()-committed+1)
		}
		for _, r := range log.Records[committed:log.Start] {
			lost = true
			s.traffic.Forget(r)
		}
	}
	if !recreate {
		return lost
	}
	s.InputID++
	clear(s.groupOffsets)
	for _, log := range s.Input {
		*log = Log{Topic: log.Topic, Number: log.Number}
	}
	// The new topic's offsets begin again.
	earlier := maps.Clone(s.Outputs.Diverted)
	clear(s.Outputs.Diverted)
	for source, stream := range earlier {
		s.Outputs.Diverted["earlier "+source] = stream
	}
	return true
}
