package board

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

func TestLongSentencesAreCutToFitAPost(t *testing.T) {
	long := strings.Repeat("<\x00é", 5000)
	p := Post{Account: status.Account{
		Hold:    &status.Hold{Reason: long, Advice: long},
		Summary: &status.Summary{Lag: 7, Verdict: status.Verdict{Headline: long, Reason: long, Advice: "wait"}},
	}}
	text := p.text(maxPostBytes)
	var read Post
	if err := json.Unmarshal([]byte(text), &read); err != nil || len(text) > maxPostBytes {
		t.Fatalf("the post has %d bytes: %v", len(text), err)
	}
	if v := read.Summary.Verdict; read.Summary.Lag != 7 || v.Advice != "wait" || v.Reason == "" || !strings.HasPrefix(long, strings.TrimSuffix(v.Reason, "…")) {
		t.Errorf("read %+v", read.Summary)
	}
	if p.Hold.Reason != long || p.Summary.Verdict.Reason != long {
		t.Error("the replica's own words were cut")
	}
}

func TestAProcessSpeaksOnlyForTheStagesThatItHas(t *testing.T) {
	b := New(&spec.Spec{Shards: 1}, slog.New(slog.DiscardHandler))
	at := status.Place{Kind: status.Windows}
	b.Join(at)
	b.Put(at, stage.Post{Read: 5, Reached: 5}, 1)
	if len(b.changed()) != 1 || stage.Reached(b.Progress().Windows) != 5 {
		t.Fatalf("the post is not there: %+v", b.Progress())
	}
	b.Leave(at)
	b.Tell(at, status.Account{Summary: &status.Summary{}})
	if len(b.changed()) != 0 || b.Peers()[0].Summary != nil {
		t.Error("it still speaks for a stage that it has left")
	}
	b.Join(at)
	if stage.Reached(b.Progress().Windows) != 0 {
		t.Error("a stage that restores claims to have reached the end")
	}
}

func TestProgressIsPostedWhateverElseMustGo(t *testing.T) {
	const ms = 1_773_478_800_000
	long := strings.Repeat("word ", 100)
	counts := status.Outcomes{Aggregated: 1e12, Late: 1e6, Filtered: 1e9}
	p := Post{Post: stage.Post{Progress: watermark.Progress{SlowestMs: ms, LeaderMs: ms}}, Account: status.Account{
		Hold: &status.Hold{Topic: "orders", Reason: long, Advice: long},
		Summary: &status.Summary{
			Replica: "orders-7d9f6c5b8-x2k4q/1", WatermarkMs: ms, LastResultMs: ms, FrontMs: ms, Recent: counts, Total: counts,
			Verdict: status.Verdict{Level: status.Warning, Headline: long, Reason: long, Advice: long},
		},
	}}
	for limit, keepsVerdict := range map[int]bool{1000: true, 250: false} {
		text := p.text(limit)
		var read Post
		err := json.Unmarshal([]byte(text), &read)
		if err != nil || len(text) > limit || read.Progress != p.Progress || (read.Summary != nil) != keepsVerdict {
			t.Errorf("within %d bytes the post is %s: %v", limit, text, err)
		}
	}
}
