package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/watermark"
)

// narrator prints what the output topics and the status show.
type narrator struct {
	out    io.Writer
	cfg    config.Config
	client *kgo.Client
	look   func() (status.Snapshot, verdict.Judgement)
	// missed has the times of late events that are to be folded back in.
	missed chan time.Time

	mu                     sync.Mutex
	results, late, invalid int64 // read back from the topics
	corrections            int64
	inResults              int64
	// folding counts late events whose reprocess has yet to end, and folded those whose has ended well.
	folding, folded int64
	over            bool
}

func (n *narrator) say(who, what string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.over {
		fmt.Fprintf(n.out, "%s  %-9s  %s\n", clock(time.Now()), who, what)
	}
}

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

func (n *narrator) tellRecords(ctx context.Context) {
	for ctx.Err() == nil {
		n.client.PollFetches(ctx).EachRecord(n.tellRecord)
	}
}

func (n *narrator) tellRecord(r *kgo.Record) {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	timeIn := func(header string) time.Time {
		t, _ := time.Parse(time.RFC3339, headers[header])
		return t
	}
	var result struct {
		Key      json.RawMessage `json:"key"`
		Start    time.Time       `json:"window_start"`
		End      time.Time       `json:"window_end"`
		Firing   string          `json:"firing"`
		Revision int             `json:"revision"`
		Count    int64           `json:"count"`
		Sum      json.Number     `json:"sum_amount"`
	}
	counter := &n.results
	switch {
	case r.Topic == n.cfg.LateTopic:
		counter = &n.late
		n.say("LATE", fmt.Sprintf("an order of %s came when the watermark was %s, and went to %s",
			clock(timeIn(output.HeaderEventTime)), clock(timeIn(output.HeaderWatermark)), r.Topic))
		n.miss(timeIn(output.HeaderEventTime))
	case r.Topic == n.cfg.InvalidTopic:
		counter = &n.invalid
		n.say("INVALID", fmt.Sprintf("%.40q went to %s, with the reason %q", r.Value, r.Topic, headers[output.HeaderReason]))
	case json.Unmarshal(r.Value, &result) == nil:
		line := fmt.Sprintf("[%s, %s)  shop=%s  count=%-3d sum_amount=%s", clock(result.Start), clock(result.End), result.Key, result.Count, result.Sum)
		if result.Firing == "late" {
			counter, result.Count = &n.corrections, 0
			line += fmt.Sprintf("  revision=%d, with the late order", result.Revision)
		}
		n.say("RESULT", line)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	*counter++
	n.inResults += result.Count
}

// miss asks for a late event to be folded back in. A flood of them is left in the late topic.
func (n *narrator) miss(at time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	select {
	case n.missed <- at:
		n.folding++
	default:
	}
}

// foldBack runs the real command over the window of each late event, beside the sidecar.
func (n *narrator) foldBack(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case at := <-n.missed:
			start := at.UTC().Truncate(windowSize)
			args := []string{"--from", start.Format(time.RFC3339), "--to", start.Add(windowSize).Format(time.RFC3339), "--yes"}
			n.say("operator", "tidemark reprocess "+strings.Join(args, " "))
			err := reprocess.Run(ctx, n.cfg, args, io.Discard)
			if err != nil {
				n.say("operator", "that failed: "+err.Error())
			}
			n.mu.Lock()
			n.folding--
			if err == nil {
				n.folded++
			}
			n.mu.Unlock()
		}
	}
}

// tellStatus tells when a partition starts to hold the watermark back, goes idle or returns.
func (n *narrator) tellStatus(ctx context.Context) {
	idle, toldAt := map[int32]bool{}, time.Time{}
	for ticker := time.NewTicker(step); ctx.Err() == nil; <-ticker.C {
		snapshot, judgement := n.look()
		stages := snapshot.Stages
		if len(stages) == 0 || stages[0].WatermarkMs == watermark.None {
			continue
		}
		const noticeableMs = 2000
		if hold := judgement.Stages[0].HeldBy; hold != nil && hold.BehindMs > noticeableMs && time.Since(toldAt) > 3*time.Second {
			toldAt = time.Now()
			n.say("watermark", fmt.Sprintf("held at %s by partition %d, %.0f s behind the others: windows wait, so nothing of it is late",
				clock(time.UnixMilli(stages[0].WatermarkMs)), hold.Partition, float64(hold.BehindMs)/1000))
		}
		for _, p := range stages[0].Partitions {
			switch now := p.State == status.PartitionIdle; {
			case now == idle[p.Partition]:
			case now:
				n.say("watermark", fmt.Sprintf("partition %d is provably quiet, so it goes idle and the watermark moves on", p.Partition))
			default:
				n.say("watermark", fmt.Sprintf("partition %d is active again", p.Partition))
			}
			idle[p.Partition] = p.State == status.PartitionIdle
		}
	}
}

// tally waits until the sidecar has committed every record of the input, and accounts for them.
func (n *narrator) tally(ctx context.Context) error {
	// A partition that was far ahead when the story ended is read once the slow one idles.
	const patience = 15 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(step / 2) {
		// Counted each time, as someone may be adding records of their own.
		ends, err := kadm.NewClient(n.client).ListEndOffsets(ctx, topic)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		var input int64
		ends.Each(func(end kadm.ListedOffset) { input += end.Offset })
		report, whole := n.account(input, time.Now().After(deadline))
		if report != "" {
			fmt.Fprint(n.out, report)
			if !whole {
				return fmt.Errorf("not every record was accounted for within %v", patience)
			}
			return nil
		}
	}
}

// account returns the closing tally once it is whole, or regardless if it must.
func (n *narrator) account(input int64, must bool) (report string, whole bool) {
	snapshot, _ := n.look()
	t := snapshot.Totals
	n.mu.Lock()
	defer n.mu.Unlock()
	skipped := t.Filtered + t.Tombstones
	sum := t.Aggregated + n.late + n.invalid + skipped
	told := n.folding == 0 && (n.folded == 0 || n.corrections > 0)
	if whole = sum == input && n.results == t.OnTimeFirings; (!whole || !told) && !must {
		return "", false
	}
	n.over = true
	var b strings.Builder
	fmt.Fprintf(&b, "\n%6d records in %s\n", input, topic)
	fmt.Fprintf(&b, "%6d aggregated: %d in %d results, %d in windows still open\n", t.Aggregated, n.inResults, n.results, t.Aggregated-n.inResults)
	fmt.Fprintf(&b, "%6d late: %d folded back in by reprocess\n%6d invalid\n%6d skipped\n", n.late, n.folded, n.invalid, skipped)
	if whole {
		b.WriteString("Every record is accounted for, exactly once.\n")
	}
	return b.String(), whole
}
