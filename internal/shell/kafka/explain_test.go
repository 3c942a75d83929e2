package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

func TestABrokerThatDiesIsNotTakenForATLSMismatch(t *testing.T) {
	proxy := kafkatest.Start(t).NewProxy()
	proxy.SetRule(func(kafkatest.Call) kmsg.Response { return nil })
	client, err := kafka.Options{Brokers: strings.Split(proxy.BrokerList(), ",")}.Client()
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	err = client.Ping(t.Context())
	expect(t, kafka.FirstContact(err), "TIDEMARK_TLS=true", false)
	sentence, _ := kafka.Explain(err)
	if strings.Contains(sentence, "TLS") || !strings.Contains(sentence, "stopping") {
		t.Errorf("once Kafka has been reached, a hang-up is explained as %q", sentence)
	}
}
