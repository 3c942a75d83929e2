package complete

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
)

const originMs = 1_700_006_400_000

func TestRetentionsHorizon(t *testing.T) {
	const firstOffset, unknown = 10, -1
	readUpTo := func(second int64) state.Input {
		return state.Input{Offset: firstOffset, Watermark: wire.AppendVarints(nil, 0, originMs+1000*second, 0, watermark.None, 0, 0)}
	}
	inOrder := []int64{180, 181, 182, 183, 184, 900}
	burst := slices.Repeat([]int64{1}, 3000)
	for name, c := range map[string]struct {
		setting string
		// left are the seconds of the remaining records, of which the first late ones are in the late topic.
		left      []int64
		late      int
		unvouched bool
		read      state.Input
		// wholeAfter is the last second that may have lost an event.
		wholeAfter int64
	}{
		"in order":                  {left: inOrder, wholeAfter: 189},
		"after a late record":       {left: append([]int64{1}, inOrder...), late: 1, wholeAfter: 189},
		"after a burst of them":     {left: append(burst, inOrder...), late: len(burst), wholeAfter: 189},
		"with only late ones left":  {left: burst, late: len(burst), read: readUpTo(170), wholeAfter: 170},
		"after a straggler":         {left: append([]int64{1}, inOrder...), wholeAfter: 188},
		"within the lateness":       {setting: "ALLOWED_LATENESS=3m", left: burst, wholeAfter: 186},
		"after filtered stragglers": {setting: "FILTER=ts > 1700006402000", left: append(burst[:20:20], inOrder...), wholeAfter: 189},
		"few, without a late topic": {left: inOrder, unvouched: true, read: readUpTo(900), wholeAfter: 900},
		"many, without one":         {left: append(burst[:500:500], slices.Repeat([]int64{180}, 500)...), unvouched: true, wholeAfter: 185},
		"emptied":                   {read: readUpTo(70), wholeAfter: 70},
		"emptied before its read":   {read: state.Input{Offset: firstOffset - 1, Watermark: readUpTo(70).Watermark}, wholeAfter: unknown},
	} {
		cfg, err := config.Load([]string{config.Prefix + "TIME_FIELD=ts", config.Prefix + c.setting}[:1+min(len(c.setting), 1)], false)
		if err != nil {
			t.Fatal(err)
		}
		late := Late{Offsets: map[int64]bool{}, Whole: !c.unvouched}
		for i := range int64(c.late) {
			late.Offsets[firstOffset+i] = true
		}
		decoder, _ := event.NewDecoder(cfg.Event)
		h := NewHorizon(&cfg.Spec, decoder, late, originMs+86_400_000)
		for i := 0; i < len(c.left) && !h.Sure(); i++ {
			ms := originMs + 1000*c.left[i]
			if err := h.See(&event.Record{Offset: firstOffset + int64(i), TimestampMs: ms, Value: fmt.Appendf(nil, `{"ts":%d}`, ms)}); err != nil {
				t.Fatal(err)
			}
		}
		want := originMs + 1000*c.wholeAfter + 1
		if c.wholeAfter == unknown {
			want = watermark.End
		}
		if loss := h.Loss("in", 0, firstOffset, c.read); loss.WholeFromMs < want || loss.WholeFromMs > want+1 {
			t.Errorf("%s: %v, want up to second %d", name, loss, c.wholeAfter)
		}
	}
}
