//go:build unix

package job_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/job"
)

func with(o job.Options, settings ...string) job.Options {
	o.Settings = maps.Clone(o.Settings)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		o.Settings[name] = value
	}
	return o
}

func aggregated(registry *prometheus.Registry) (byJob map[string]float64, err error) {
	families, err := registry.Gather()
	byJob = map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if family.GetName() == "tidemark_records_total" && labels["outcome"] == "aggregated" {
				byJob[labels["name"]] += metric.GetCounter().GetValue()
			}
		}
	}
	return byJob, err
}

func TestTwoJobsShareAProcessAndARegistry(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t)
	registry := prometheus.NewRegistry()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	logs := map[string]*bytes.Buffer{}
	for name, seconds := range map[string]int{"gas": 100, "water": 150} {
		input := kafka.Topic(name, 2)
		sendReadings(kafka, input, 0, seconds, map[string]int{})
		o := with(meters, "BROKERS="+kafka.BrokerList(), "tidemark_input_topic="+input, "HTTP_ADDR=off")
		logs[name] = &bytes.Buffer{}
		o.Logger, o.Registerer = slog.New(slog.NewTextHandler(logs[name], nil)), prometheus.WrapRegistererWith(prometheus.Labels{"name": name}, registry)
		running.Go(func() {
			if err := job.Run(ctx, o); err != nil {
				t.Error(err)
			}
		})
	}
	kafkatest.Eventually(t, func() error {
		if got, err := aggregated(registry); err != nil || got["gas"] != 200 || got["water"] != 300 {
			return errors.Join(err, fmt.Errorf("the jobs have aggregated %v", got))
		}
		return nil
	})
	stop()
	running.Wait()
	if gas := logs["gas"].String(); !strings.Contains(gas, "aggregated=200") || strings.Contains(gas, "water") {
		t.Errorf("one job's log is\n%s", gas)
	}
	if left, _ := aggregated(registry); len(left) > 0 {
		t.Errorf("stopped jobs leave %v, so they could not be run again", left)
	}
}

func TestErrorsOfTheProgramsOwnCodeMakeRecordsInvalid(t *testing.T) {
	o := with(meters, "AGGREGATES=sum(checked(watts)) as watts")
	o.Functions = maps.Clone(o.Functions)
	o.Functions["Checked"] = func(args []string) (string, error) {
		if strings.HasPrefix(args[0], "-") {
			return "", errors.New("meters do not run backwards")
		}
		return args[0], nil
	}
	var out strings.Builder
	if err := job.Replay(t.Context(), o, strings.NewReader("a,b,c\nnorth/1 1 -5\nnorth/1 2 7\n/1 2 3\n"), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"tidemark.reason":"decode"`, "meters do not run backwards", `"watts":7`, `"key":null`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in\n%s", want, &out)
		}
	}
}

func TestSettingsOverrideTheEnvironmentAndAreChecked(t *testing.T) {
	o := with(meters, "WINDOW_SLIDE=soon")
	o.Environ = []string{"TIDEMARK_WINDOW_SIZE=nonsense", "TIDEMARK_FILTR=x"}
	err := job.Run(t.Context(), o)
	for name, want := range map[string]bool{"WINDOW_SLIDE": true, "FILTR": true, "BROKERS": true, "WINDOW_SIZE:": false} {
		if strings.Contains(fmt.Sprint(err), "TIDEMARK_"+name) != want {
			t.Errorf("%s should be named: %v, but the error is %v", name, want, err)
		}
	}
}

func TestFunctionNeedsAFreeName(t *testing.T) {
	for _, name := range []string{"lower", "SUM", "if", "p99", "two words", ""} {
		o := job.Options{Functions: map[string]job.Function{name: meters.Functions["district"]}}
		if err := job.Replay(t.Context(), o, strings.NewReader(""), &strings.Builder{}); err == nil {
			t.Errorf("%q is taken as a name", name)
		}
	}
}
