package consumer

import (
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
)

// The epochs that open a fetch session, and that close one or do without.
const initialEpoch, finalEpoch = 0, -1

// partitionRequest is what a fetch asks of one partition.
type partitionRequest struct {
	partition   *Partition
	from        Position
	leaderEpoch int32
	limitBytes  int32
}

// session is a fetch session: the broker remembers what was asked, so that a
// request names only the partitions that changed, not a thousand quiet ones.
type session struct {
	id, epoch int32
	asked     map[topicPartition]partitionRequest
	names     map[[16]byte]string
	// byName is set once a topic has no id, which rules out the versions of Fetch that go by ids.
	byName bool
}

type topicPartition struct {
	topic     string
	partition int32
}

// reset makes the next request a full one, which replaces the broker's session.
func (s *session) reset() { s.epoch = initialEpoch }

func (s *session) answered(id int32) {
	s.id = id
	if id == 0 {
		s.reset() // the broker keeps no session for us
	} else {
		s.epoch = s.epoch%math.MaxInt32 + 1
	}
}

func isSessionError(err error) bool {
	return errors.Is(err, kerr.FetchSessionIDNotFound) || errors.Is(err, kerr.InvalidFetchSessionEpoch) ||
		errors.Is(err, kerr.FetchSessionTopicIDError)
}

// request needs the consumer's lock.
func (s *session) request(fetch budget.Fetch[*owner]) *kmsg.FetchRequest {
	if fetch.Full {
		s.reset()
		s.asked = make(map[topicPartition]partitionRequest, len(fetch.Asks))
		s.names = map[[16]byte]string{}
	}
	request := newFetchRequest(s.id, s.epoch)
	request.MinBytes = 1
	request.MaxBytes = int32(fetch.MaxBytes)
	request.MaxWaitMillis = int32(fetch.Wait.Milliseconds())
	for _, ask := range fetch.Asks {
		p := (*Partition)(ask.Owner)
		key := topicPartition{p.Topic, p.Partition}
		now := partitionRequest{p, p.next, p.leaderEpoch, int32(ask.LimitBytes)}
		switch before, known := s.asked[key]; {
		case ask.LimitBytes > 0 && before != now:
			s.asked[key], s.names[p.TopicID] = now, p.Topic
			s.byName = s.byName || p.TopicID == [16]byte{}
			now.addTo(request)
		case ask.LimitBytes == 0 && known:
			delete(s.asked, key)
			forget(request, p.Source)
		}
	}
	return request
}

func newFetchRequest(sessionID, sessionEpoch int32) *kmsg.FetchRequest {
	const readCommitted = 1
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.SessionID = sessionID
	request.SessionEpoch = sessionEpoch
	return request
}

// fetchByName is a fetch in the last version that names its topics.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

func (r partitionRequest) addTo(request *kmsg.FetchRequest) {
	if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != r.partition.Topic {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: r.partition.Topic, TopicID: r.partition.TopicID})
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition = r.partition.Partition
	p.CurrentLeaderEpoch = r.leaderEpoch
	p.PartitionMaxBytes = r.limitBytes
	p.FetchOffset = r.from.Offset
	p.LastFetchedEpoch = r.from.Epoch
	topic := &request.Topics[len(request.Topics)-1]
	topic.Partitions = append(topic.Partitions, p)
}

func forget(request *kmsg.FetchRequest, source Source) {
	if n := len(request.ForgottenTopics); n == 0 || request.ForgottenTopics[n-1].Topic != source.Topic {
		request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: source.Topic, TopicID: source.TopicID})
	}
	topic := &request.ForgottenTopics[len(request.ForgottenTopics)-1]
	topic.Partitions = append(topic.Partitions, source.Partition)
}

// requestOf finds what was asked of a partition. A response names its topic or
// gives its id, by its version.
func (s *session) requestOf(topic *kmsg.FetchResponseTopic, partition int32) (r partitionRequest, ok bool) {
	name := topic.Topic
	if name == "" {
		name = s.names[topic.TopicID]
	}
	r, ok = s.asked[topicPartition{name, partition}]
	return r, ok
}
