package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const (
	nothingToDo   = "there is nothing to do"
	checkBrokers  = "check the brokers and the network; work goes on by itself when they answer"
	awaitTakeover = "wait for TIDEMARK_REPLICA_TIMEOUT, after which another replica takes the shard over; if none does, look at the replicas' logs"
)

// meaningful are the settings that advice may name, of those that give the state its meaning.
var meaningful = []string{timeField, "TIME_FORMAT", "INPUT_TIME_ZONE", keyFields, "KEY_FORMAT", unnest}

// completed adds the second step to advice for a running job, if the first is to change such a setting.
func completed(advice string) string {
	named := slices.DeleteFunc(slices.Clone(meaningful), func(name string) bool { return !strings.Contains(advice, setting(name)) })
	if len(named) == 0 {
		return advice
	}
	change := "a changed " + named[0]
	if len(named) > 1 {
		change = "a change to any of those settings"
	}
	return fmt.Sprintf("%s; a restart alone refuses %s, so then run `tidemark rebuild --yes` with the new settings, which reads the records again",
		advice, change)
}

func find(level status.Level, cause status.Cause, headline, reason, advice string) Finding {
	return Finding{Verdict: status.Verdict{Level: level, Cause: cause, Headline: headline, Reason: reason, Advice: advice}}
}

func (f Finding) about(subject string) Finding {
	f.Subject = subject
	return f
}

func levelIf(condition bool, then, otherwise status.Level) status.Level {
	if condition {
		return then
	}
	return otherwise
}

// name is how a partition is written. A file's events have no topic.
func name(s status.Source) string {
	if s.Topic == "" {
		return "the input"
	}
	return fmt.Sprintf("%s/%d", s.Topic, s.Partition)
}

func topicName(topic string) string {
	if topic == "" {
		return "the input"
	}
	return "topic " + topic
}

func setting(name string) string { return spec.Prefix + name }

// span drops the digits of a length of time that would only flicker.
func span(ms int64) string {
	const dayMs = 24 * 60 * 60 * 1000
	switch d := time.Duration(ms) * time.Millisecond; {
	case ms >= 3*dayMs:
		return fmt.Sprintf("%d days", ms/dayMs)
	case d < time.Second:
		return d.String()
	default:
		return d.Round(time.Second).String()
	}
}

// share reads "3 of 9 records (33%)".
func share(n, of int64, noun string) string {
	switch {
	case of == 1:
		return "the only " + noun
	case n == of:
		return fmt.Sprintf("all %d %ss", n, noun)
	}
	return fmt.Sprintf("%d of %d %ss (%s)", n, of, noun, percent(float64(n)/float64(of)))
}

// percent has two digits, and says 100% only of all.
func percent(ratio float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*ratio, 'e', 1, 64), 64) // It reads what it wrote.
	if rounded == 100 && ratio < 1 {
		return "over 99%"
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

func were(n int64) string {
	if n == 1 {
		return "was"
	}
	return "were"
}
