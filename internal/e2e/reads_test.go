//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// A reader is a replica that answers reads.
type reader struct {
	*replica
	readAddress string
}

func (j *job) startReader(settings ...string) reader {
	address := kafkatest.FreeAddress(j.t)
	return reader{j.start(append(settings, "READ_ADDR="+address)...), address}
}

// openWindows is the answer to a read.
type openWindows struct {
	AsOf    time.Time         `json:"as_of"`
	Windows []json.RawMessage `json:"windows"`
	Error   string            `json:"error"`
	status  int
}

func (r reader) read(query string) (answer openWindows, err error) {
	response, err := httpClient.Get("http://" + r.readAddress + "/windows?" + query)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	answer.status = response.StatusCode
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}

// readFresh waits for an answer that has all that was sent before the call.
func (r reader) readFresh(query string) openWindows {
	r.job.t.Helper()
	return r.readAfter(time.Now(), query)
}

func (r reader) readAfter(sentAt time.Time, query string) (answer openWindows) {
	r.job.t.Helper()
	r.job.await(func() (err error) {
		if answer, err = r.read(query); err == nil && !answer.AsOf.After(sentAt) {
			err = fmt.Errorf("the answer is %d %s, as of %v", answer.status, answer.Error, answer.AsOf)
		}
		return err
	})
	return answer
}

func keyAt(key string, second float64) string {
	return url.Values{"key": {key}, "at": {at(second).UTC().Format(time.RFC3339Nano)}}.Encode()
}

func (a openWindows) counts(want int64) error {
	var r result
	if len(a.Windows) != 1 {
		return fmt.Errorf("the answer is %d %s, with the windows %s", a.status, a.Error, a.Windows)
	}
	return errors.Join(json.Unmarshal(a.Windows[0], &r), equal("the count", r.Count, want))
}

func TestEveryReplicaAnswersForEveryKeyThroughAKill(t *testing.T) {
	t.Parallel()
	for _, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, append(layout.settings, quickTakeover, "WINDOW_SIZE=1h")...)
			events := layout.stream(3).between(0, 100)
			counts := map[string]int64{"never sent": 0}
			for _, e := range events {
				counts[e.key]++
			}
			j.sendEvents(events...)
			sentAt := time.Now()
			first := j.startReader()
			first.awaitRole("active")
			second := j.startReader()
			for _, r := range []reader{first, second} {
				// Each shard catches up in its own time.
				for key, count := range counts {
					must(t, r.readAfter(sentAt, keyAt(key, 0)).counts(count))
				}
			}

			first.kill()
			key := events[0].key
			for deadline := time.Now().Add(time.Minute); second.status().Role != "active" || len(second.status().Copies) > 0; {
				answer, err := second.read(keyAt(key, 0))
				must(t, err, answer.counts(counts[key]), equal("giving up", time.Now().After(deadline), false))
			}
			j.sendEvents(events[0])
			must(t, second.readFresh(keyAt(key, 0)).counts(counts[key]+1))
			metrics, err := second.get("/metrics")
			must(t, err, mentions(string(metrics), `tidemark_reads_total{status="200"}`))
		})
	}
}

func TestAsOfStandsStillBehindAnOpenTransaction(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 10)
	r := j.startReader()
	must(t, r.readFresh(keyAt("a", 0)).counts(1))
	end := j.transaction(0, 20)
	j.send(0, 30)
	hiddenAt := time.Now()
	j.await(func() error {
		answer, err := r.read(keyAt("a", 0) + "&max_age=1s")
		return errors.Join(err, equal("the status", answer.status, http.StatusServiceUnavailable), mentions(answer.Error, "max_age"))
	})
	answer, err := r.read(keyAt("a", 0))
	must(t, err, answer.counts(1), equal("as_of being before the transaction", answer.AsOf.Before(hiddenAt), true))

	end(kgo.TryCommit)
	must(t, r.readFresh(keyAt("a", 0)).counts(3))
	j.send(0, 70)
	j.awaitResults("[0,60)=3")
	answer, err = r.read(keyAt("a", 0))
	must(t, err, equal("the status", answer.status, http.StatusGone), mentions(answer.Error, j.resultsTopic()))
}

var readRecipe = regexp.MustCompile("(?s)## ([^\n]+)\n[^#]*?```sh\n(.*?)```\n+```json\n(.*?)```\n+```console\n\\$ curl '[^?]+\\?([^']+)'\n(.*?)```")

func TestRecipesOfTheReadsPage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(kafkatest.Root(t), "docs", "reads.md"))
	recipes := readRecipe.FindAllStringSubmatch(string(page), -1)
	must(t, err, equal("the number of recipes", len(recipes), 2))
	for _, recipe := range recipes {
		t.Run(recipe[1], func(t *testing.T) {
			j := newJob(t, 1)
			for _, setting := range regexp.MustCompile(`TIDEMARK_(\w+)=('[^']*'|\S+)`).FindAllStringSubmatch(recipe[2], -1) {
				j.env[setting[1]] = strings.Trim(setting[2], "'")
			}
			for line := range strings.Lines(recipe[3]) {
				j.kafka.Produce(&kgo.Record{Topic: j.input, Value: []byte(line)})
			}
			var want openWindows
			must(t, json.Unmarshal([]byte(recipe[5]), &want))
			got := j.startReader().readFresh(recipe[4])
			must(t, equal("the windows", fmt.Sprintf("%s", got.Windows), fmt.Sprintf("%s", want.Windows)))
		})
	}
}
