package check_test

import (
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/check"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func TestACLCommandsArePrintedOnlyWhenAskedForIfNoneIsMissing(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	topic := cluster.Topic("orders", 1)
	cfg := load(t, kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": topic})
	if out := expect(t, cfg, true, "topic "+topic+": Read, Describe", "check --acls"); strings.Contains(out, "kafka-acls.sh") {
		t.Errorf("the commands are printed unasked:\n%s", out)
	}
	var out strings.Builder
	err := check.Run(t.Context(), cfg, []string{"--acls"}, &out)
	if err != nil || !strings.Contains(out.String(), "--operation Read --topic "+topic+".results\n") {
		t.Errorf("--acls gives %v:\n%s", err, &out)
	}
}
