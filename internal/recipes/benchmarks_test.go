package recipes

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/bench/workload"
	"github.com/tidemark-stream/tidemark/internal/cli/config"
)

// The workloads compute their totals without any of tidemark's code.
func TestNexmarkAndYahooGiveIndependentTotals(t *testing.T) {
	const events = 10_000
	outside := workload.Outside{CampaignsPath: filepath.Join(t.TempDir(), "campaigns.json")}
	if err := os.WriteFile(outside.CampaignsPath, workload.Campaigns(), 0o600); err != nil {
		t.Fatal(err)
	}
	counters := workload.Counters(events)
	counters.Keys = 100
	for _, w := range []workload.Workload{workload.Q5(events), workload.Q7(events), workload.Q8(events), workload.Q11(events), workload.Yahoo(events), counters} {
		t.Run(w.Name, func(t *testing.T) {
			w.Every = 10 * time.Millisecond // so that they span ten windows
			var environ []string
			for _, setting := range w.Settings(outside) {
				environ = append(environ, config.Prefix+setting)
			}
			var input []byte
			for r := range w.Records() {
				input = append(append(input, r.Value...), '\n')
			}
			var err error
			checker := w.Expected().Checker()
			results := resultsOf(t, environ, input)
			for _, result := range results {
				err = cmp.Or(err, checker.Add([]byte(result)))
			}
			if err = cmp.Or(err, checker.Complete(workload.Everything)); err != nil || len(results) < 10 {
				t.Errorf("%d results: %v", len(results), err)
			}
		})
	}
}
