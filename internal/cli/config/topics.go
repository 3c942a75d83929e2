package config

import (
	"cmp"
	"regexp"
	"slices"
)

const maxTopicName = 249

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

func (l *loader) loadTopics(c *Config, needKafka bool) {
	c.CreateTopics, c.ReplicationFactor = bool(l.CreateTopics), int16(l.ReplicationFactor)
	inputs := words(l.InputTopic)
	c.InputTopics = slices.Compact(slices.Sorted(slices.Values(inputs)))
	if len(inputs) == 0 {
		if needKafka {
			l.refuse("INPUT_TOPIC", "required: the topic to read")
		}
		inputs = []string{""}
	}
	derive := func(base, suffix string) string {
		if base == "" {
			return ""
		}
		return base + suffix
	}
	c.ResultsTopic = cmp.Or(l.ResultsTopic, derive(inputs[0], ".results"))
	c.LateTopic = cmp.Or(l.LateTopic, derive(inputs[0], ".late"))
	c.InvalidTopic = cmp.Or(l.InvalidTopic, derive(inputs[0], ".invalid"))
	if c.AppID = l.AppID; c.AppID == "" && c.ResultsTopic != "" {
		c.AppID = "tidemark." + c.ResultsTopic
	}
	c.Output.AppID = c.AppID
	c.StateTopic = cmp.Or(l.StateTopic, derive(c.AppID, ".state"))
	c.Shards, c.KeysArePartitioned = int(l.Shards), bool(l.KeysArePartitioned)
	l.checkNames(c)
}

func (l *loader) checkNames(c *Config) {
	type use struct{ variable, topic string }
	var uses []use
	for _, topic := range c.InputTopics {
		uses = append(uses, use{"INPUT_TOPIC", topic})
	}
	uses = append(uses, use{"RESULTS_TOPIC", c.ResultsTopic}, use{"LATE_TOPIC", c.LateTopic}, use{"INVALID_TOPIC", c.InvalidTopic},
		use{"STATE_TOPIC", c.StateTopic})
	if c.Routed() && c.AppID != "" {
		uses = append(uses, use{"STATE_TOPIC", c.RouterStateTopic()}, use{"APP_ID", c.RepartitionTopic()})
	}
	if l.AppID != "" && !topicName.MatchString(l.AppID) {
		l.refuse("APP_ID", "%q cannot begin a topic's name, which takes letters, digits, dots, dashes and underscores", l.AppID)
	}
	owners := map[string]string{}
	for _, u := range uses {
		owner, taken := owners[u.topic]
		switch {
		case u.topic == "", !l.isSet(u.variable) && !l.sound("INPUT_TOPIC", "RESULTS_TOPIC", "APP_ID"):
			// A default is only as good as the name that it comes from.
		case !topicName.MatchString(u.topic) || u.topic == "." || u.topic == "..":
			l.refuse(u.variable, "%q is not a topic's name, which takes letters, digits, dots, dashes and underscores", u.topic)
		case len(u.topic) > maxTopicName:
			l.refuse(u.variable, "the topic %.40s… has %d characters where Kafka allows %d; set a shorter name", u.topic, len(u.topic), maxTopicName)
		case owner == "INPUT_TOPIC":
			l.refuse(u.variable, "%s is an input, so the job would read what it writes; name another topic", u.topic)
		case taken && (owner != "LATE_TOPIC" || u.variable != "INVALID_TOPIC"):
			l.refuse(u.variable, "%s is %s%s too, and only late and invalid records may share a topic", u.topic, Prefix, owner)
		default:
			owners[u.topic] = u.variable
		}
	}
}
