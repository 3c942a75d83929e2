//go:build unix

package job_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// buildExample builds the example's job as a module of its own, outside the checkout.
func buildExample(t *testing.T) (binary string) {
	root, dir := kafkatest.Root(t), t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	const module = "github.com/tidemark-stream/tidemark"
	for name, text := range map[string]string{
		"go.mod": strings.Replace(read("go.mod"), module, "example.com/meters", 1) +
			fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, root),
		"go.sum": read("go.sum"),
		"main.go": strings.Replace(read("job/example_test.go"), "package job_test", "package main", 1) + `
func main() {
	meters.Environ = os.Environ()
	if err := job.Run(context.Background(), meters); err != nil {
		log.Fatal(err)
	}
}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "meters")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "meters")
}

// sendReadings sends a reading a second for each of two districts, and adds them to the totals.
func sendReadings(kafka *kafkatest.Cluster, topic string, from, to int, totals map[string]int) {
	var records []*kgo.Record
	for second := from; second < to; second++ {
		for partition, district := range []string{"north", "south"} {
			watts := second%17 + partition
			totals[fmt.Sprint(district, " ", second/60)] += watts
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition), Value: fmt.Appendf(nil, "%s/%d %d %d", district, second%5, second, watts)})
		}
	}
	kafka.Produce(records...)
}

// totalsIn fails if a window was written twice.
func totalsIn(t *testing.T, kafka *kafkatest.Cluster, topic string) map[string]int {
	totals := map[string]int{}
	for _, record := range kafka.ReadCommitted(topic) {
		var r struct {
			Key   string
			Start time.Time `json:"window_start"`
			Watts int       `json:"sum_watts"`
		}
		err := json.Unmarshal(record.Value, &r)
		window := fmt.Sprint(r.Key, " ", r.Start.Unix()/60)
		if _, twice := totals[window]; twice || err != nil {
			t.Fatalf("%s is written twice, or %v", record.Value, err)
		}
		totals[window] = r.Watts
	}
	return totals
}

func TestModuleOutsideTheCheckoutSurvivesAKill(t *testing.T) {
	t.Parallel()
	binary := buildExample(t)
	kafka := kafkatest.Start(t)
	input := kafka.Topic("readings", 2)
	results := kafka.Topic("totals", 1)
	want := map[string]int{}
	env := kafkatest.Env{"BROKERS": kafka.BrokerList(), "INPUT_TOPIC": input, "RESULTS_TOPIC": results, "IDLE_TIMEOUT": "off", "REPLICA_TIMEOUT": "3s"}
	awaitResults := func(count int) {
		kafkatest.Eventually(t, func() error {
			if got := totalsIn(t, kafka, results); len(got) != count {
				return fmt.Errorf("the results are %v, want %d", got, count)
			}
			return nil
		})
	}

	// Second 180 is still pending in each generator when the process dies.
	sendReadings(kafka, input, 0, 181, want)
	first := kafkatest.LaunchBinary(t, binary, env)
	awaitResults(4)
	first.Signal(syscall.SIGKILL)
	first.Wait()

	// Only a restored generator trusts it after one more event.
	sendReadings(kafka, input, 181, 182, want)
	second := kafkatest.LaunchBinary(t, binary, env)
	awaitResults(6)
	second.Signal(syscall.SIGKILL)
	second.Wait()

	sendReadings(kafka, input, 182, 400, want)
	env["STOP_AT"] = "end"
	if code := kafkatest.LaunchBinary(t, binary, env).Wait(); code != 0 {
		t.Fatalf("the last run exits with %d", code)
	}
	if got := totalsIn(t, kafka, results); !maps.Equal(got, want) {
		t.Errorf("the totals are\n%v, want\n%v", got, want)
	}
}
