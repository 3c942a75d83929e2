//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// Package verdict causes every verdict on a simulated clock. These tests are
// for what lies around it: Kafka, the other replicas, and the views.

type verdict struct{ Level, Cause, Reason, Advice string }

// judged is what /status says of the whole job.
type judged struct {
	Role, Replica string
	Verdict       verdict
	Watermark     *time.Time
	LastResult    *time.Time `json:"last_result"`
	All           []struct {
		Kind, Replica string
		Shard         int
		Here, Silent  bool
		Watermark     *time.Time
		Verdict       verdict
	} `json:"all_stages"`
	Results *struct{ Latest []result }
}

func (r *replica) awaitJudged(check func(judged) error) (s judged) {
	r.job.t.Helper()
	r.job.await(func() error {
		body, err := r.get("/status")
		s = (judged{})
		if err != nil {
			return err
		}
		if err := errors.Join(json.Unmarshal(body, &s), check(s)); err != nil {
			return fmt.Errorf("%w; the verdict is %+v", err, s.Verdict)
		}
		return nil
	})
	return s
}

func (r *replica) awaitVerdict(level, cause string, words ...string) judged {
	r.job.t.Helper()
	return r.awaitJudged(func(s judged) error {
		v := s.Verdict
		return errors.Join(equal("the verdict", v.Level+" "+v.Cause, level+" "+cause), mentions(v.Reason+v.Advice, words...))
	})
}

func (r *replica) metrics() string {
	r.job.t.Helper()
	body, err := r.get("/metrics")
	must(r.job.t, err)
	return string(body)
}

func TestEveryViewHasTheVerdictsWords(t *testing.T) {
	j := newJob(t, 1, "TIME_FIELD=tss")
	j.send(0, 1, 2, 3)
	r := j.start()
	v := r.awaitVerdict("failing", "invalid_records", "all 3 records", "TIDEMARK_TIME_FIELD").Verdict
	r.awaitLog(v.Reason, v.Advice)
	must(t,
		mentions(kafkatest.Run(t, kafkatest.Env{"HTTP_ADDR": r.address}, "status").Stdout(), v.Reason, v.Advice),
		mentions(r.metrics(), fmt.Sprintf(`tidemark_verdict{app_id=%q,cause="invalid_records",level="failing"} 1`, j.appID())),
		mentions(j.command(1, "check").Stdout(), "all 3 records", "were invalid", "check TIDEMARK_TIME_FIELD"))
	r.stop()
	r.wantExit(0, "the results lack some of the input: all 3 records were invalid")
}

func TestEveryStepOfAQueryIsCounted(t *testing.T) {
	table := filepath.Join(t.TempDir(), "shops.json")
	must(t, os.WriteFile(table, []byte(`{"a":{"city":"Oslo"},"b":{"city":"Rome"}}`), 0o600))
	j := newJob(t, 1, "LOOKUP=file:"+table+" on kafka:key as shop", "KEY_FIELDS=shop.city", "DEDUP_BY=v", "HAVING=count != 1", "EMPTY_WINDOWS=2m")
	j.sendEvents(event{key: "a", v: 1}, event{key: "a", v: 1}, event{key: "a", v: 2}, event{key: "b", v: 3}, event{key: "c", v: 4, ms: 130_000})
	r := j.start()
	j.await(func() error {
		metrics, err := r.get("/metrics")
		return errors.Join(err, mentions(string(metrics),
			`tidemark_skipped_records_total{reason="duplicate"} 1`, `tidemark_remembered_ids{shard="0",stage="windows"} 4`,
			`tidemark_lookup_rows{table="shop"} 2`, "tidemark_lookup_misses_total 1", `tidemark_withheld_results_total{reason="having"} 1`,
			"tidemark_empty_windows_total 2", `tidemark_watched_keys{shard="0",stage="windows"} 2`))
	})
	must(t, mentions(kafkatest.Run(t, kafkatest.Env{"HTTP_ADDR": r.address}, "status").Stdout(),
		"duplicate: 1", "4 ids", "2 rows", "1 found no row", "withheld by HAVING: 1", "empty: 2"))
	r.awaitVerdict("ok", "all_quiet")
}

func TestAStandbyShowsTheJob(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 10, 70, 1)
	active := j.start("SHOW_RESULTS=true")
	own := active.awaitVerdict("warning", "late_events", "1 of 3 events")
	active.awaitJudged(func(s judged) error { return equal("the results shown", fmt.Sprint(s.Results.Latest), "[[0,60)=1]") })

	seen := j.start().awaitRole("standby").awaitVerdict("warning", "late_events", own.Verdict.Reason)
	must(t, equal("the stages", len(seen.All), 1))
	must(t, equal("the replica", seen.All[0].Replica, own.Replica), equal("W", secondOf(*seen.All[0].Watermark), 65),
		equal("whether the last result is known", seen.LastResult != nil, true), equal("whether results are shown", seen.Results != nil, false))
}

func TestEachReplicaShowsEveryShard(t *testing.T) {
	j := newJob(t, 4, "SHARDS=4", "KEYS_ARE_PARTITIONED=true", "IDLE_TIMEOUT=1m")
	for partition := range int32(4) {
		j.send(partition, 10)
	}
	for _, r := range []*replica{j.start(), j.start()} {
		r.awaitJudged(func(s judged) error {
			shards, here := map[string]int{}, 0
			for _, stage := range s.All {
				if stage.Watermark != nil && !stage.Silent {
					shards[stage.Replica]++
				}
				if stage.Here {
					here++
				}
			}
			return errors.Join(equal("the replicas", len(shards), 2), equal("the shards here", here, 2), equal("its own", shards[s.Replica], 2))
		})
	}
}

func TestAFailedJobKeepsItsWatermarkOnShow(t *testing.T) {
	j := newJob(t, 1, "EXIT_ON_FAILURE=false")
	j.send(0, 10, 70)
	r := j.start()
	r.awaitW(65)
	_, err := j.kafka.Admin.DeleteTopic(t.Context(), j.stateTopic())
	must(t, err)
	s := r.awaitVerdict("failing", "failed", j.stateTopic())
	must(t, equal("W", secondOf(*s.Watermark), 65))
}

func TestKafkaAwayKeepsTheWatermarkOnShow(t *testing.T) {
	j := newJob(t, 1, quickTakeover)
	proxy := j.proxied()
	j.send(0, 10, 70)
	r := j.start()
	r.awaitW(65)
	proxy.SetRule(hangUp)
	s := r.awaitJudged(func(s judged) error {
		return errors.Join(equal("the role", s.Role, "starting"), equal("the cause", s.Verdict.Cause, "leader_unreachable"))
	})
	must(t, equal("whether W is shown", s.Watermark != nil, true))
	proxy.SetRule(nil)
	r.awaitVerdict("ok", "all_quiet")
}

func TestAThrottledJobSaysSo(t *testing.T) {
	j := newJob(t, 1)
	j.proxied().SetRule(func(call kafkatest.Call) kmsg.Response {
		response := fetchAtMost(1)(call)
		if fetched, ok := response.(*kmsg.FetchResponse); ok {
			fetched.ThrottleMillis = 300
		}
		return response
	})
	for second := range 40 {
		j.send(0, float64(second))
	}
	r := j.start()
	r.awaitVerdict("warning", "throttled", "quota")
	r.awaitLog("throttled")
}
