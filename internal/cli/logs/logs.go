// Package logs opens a job's input and results for the commands that recompute
// windows, and proves that they are whole enough for that.
package logs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// Patience outlasts a transaction that a killed replica left open.
const Patience = sink.Timeout + 30*time.Second

// Logs are the topics of a job.
type Logs struct {
	// Topics describes the inputs, and the results topic if it exists.
	Topics map[string]kafka.TopicInfo
	// Progress, if set, adds to each line of progress.
	Progress func() []any

	cfg     *config.Config
	client  *kgo.Client
	shownAt time.Time
}

// NotWhole is the error of an input that may have lost events which are needed.
type NotWhole string

func (e NotWhole) Error() string { return string(e) }

// Open describes the topics, and refuses those that compaction may have changed.
func Open(ctx context.Context, cfg *config.Config, client *kgo.Client) (*Logs, error) {
	topics, err := kafka.Await(ctx, client, cfg.CheckTimeout, cfg.InputTopics...)
	if err != nil {
		return nil, err
	}
	for _, name := range cfg.InputTopics {
		if topics[name].CleanupPolicy == "" {
			return nil, NotWhole(unknownPolicy("the input "+name, "events"))
		}
		if compacted(topics[name]) {
			return nil, NotWhole(fmt.Sprintf("the input %s is compacted, so events of any range may be gone, and its windows cannot be recomputed", name))
		}
	}
	described, err := kafka.Describe(ctx, client, cfg.ResultsTopic)
	if err != nil {
		return nil, err
	}
	maps.Copy(topics, described)
	return &Logs{Topics: topics, cfg: cfg, client: client, shownAt: time.Now()}, checkResults(cfg, topics[cfg.ResultsTopic])
}

// checkResults refuses a results topic that may not hold the last revision of every window.
func checkResults(cfg *config.Config, results kafka.TopicInfo) error {
	switch {
	case results.Partitions == 0 || cfg.Output.KeyByWindow:
		return nil
	case results.CleanupPolicy == "":
		return errors.New(unknownPolicy(cfg.ResultsTopic, "results"))
	case compacted(results):
		return fmt.Errorf("%s is compacted and TIDEMARK_RESULT_KEY is group, so it keeps only each key's last result: there is nothing to compare with, "+
			"and a correction would take the place of a newer window. Run the job with TIDEMARK_RESULT_KEY=window, or do not compact the topic", cfg.ResultsTopic)
	}
	return nil
}

func compacted(topic kafka.TopicInfo) bool { return strings.Contains(topic.CleanupPolicy, "compact") }

func unknownPolicy(topic, content string) string {
	return fmt.Sprintf("the cleanup.policy of %s cannot be read, so nothing tells whether compaction has removed %s: "+
		"allow this user DescribeConfigs on the topic (`tidemark check --acls` prints the ACL)", topic, content)
}
