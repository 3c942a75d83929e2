package check_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/check"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/replica"
)

func runJob(ctx context.Context, t *testing.T, envs ...kafkatest.Env) error {
	sidecar, err := replica.Listen(load(t, append(envs, kafkatest.Env{"HTTP_ADDR": "off"})...).Setup, "test")
	if err != nil {
		return err
	}
	return sidecar.Run(ctx)
}

func TestCheckSaysWhatADeployWouldDo(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	input := cluster.Topic("orders", 1)
	cluster.Produce(records(input, `{"v":1,"w":2}`)...)
	env := kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input, "WINDOW_SIZE": "1mo", "AGGREGATES": "sum(v)"}
	bounded := kafkatest.Env{"STOP_AT": "caught_up"}
	other := kafkatest.Env{"AGGREGATES": "sum(w)", "ALLOWED_LATENESS": "1h", "MAX_DRIFT": "7m"}
	if err := runJob(t.Context(), t, env, bounded); err != nil {
		t.Fatal(err)
	}

	expect(t, load(t, env), true, "no setting differs", "no replica is at work", "0 warnings")
	expect(t, load(t, env, other), true,
		"TIDEMARK_AGGREGATES is sum(w) as sum_w but was sum(v) as sum_v",
		"warn  the aggregate sum(w) is new, and would be null",
		"warn  the aggregate sum(v) would be removed from the results. It is kept up",
		"ok    TIDEMARK_ALLOWED_LATENESS is 1h but was 0",
		"TIDEMARK_MAX_DRIFT is 7m")
	expect(t, load(t, env, kafkatest.Env{"AGGREGATES": "sum(v) as total"}), true, "keeps its values, under any name", "0 warnings")
	expect(t, load(t, env, kafkatest.Env{"AGGREGATES": "count", "FORMAT": "raw"}), true, "sum(v) would be kept, but")
	expect(t, load(t, env, kafkatest.Env{"WINDOW_SIZE": "1d", "FILTER": "v > 0"}), false, "`tidemark rebuild` with them", "TIDEMARK_FILTER is")

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- runJob(ctx, t, env, other) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()
	kafkatest.Eventually(t, func() error {
		var out strings.Builder
		err := check.Run(t.Context(), load(t, env, other), nil, &out)
		if !strings.Contains(out.String(), "at work with these settings, on 1 replica") {
			return errors.New(out.String())
		}
		return err
	})
	expect(t, load(t, env, other), true, "sum(v) was removed earlier, and is still kept up", "0 warnings")
	expect(t, load(t, env), true, "warn  a replica with other settings is at work", "sum(v) was removed and has been kept up")
}
