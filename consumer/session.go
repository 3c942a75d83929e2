package consumer

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// wish is what a fetch asks of one partition.
type wish struct {
	partition   *Partition
	from        Position
	leaderEpoch int32
	limitBytes  int32
}

// session is a fetch session: the broker remembers what was asked, so that a
// request names only the partitions that changed, not a thousand quiet ones.
type session struct {
	id, epoch int32
	wishes    []wish // of the latest request
	known     map[Source]knownWish
	topics    []Source // by which a response's name or id is completed
	requests  uint64
	grownAt   time.Time // when a partition last joined
}

type knownWish struct {
	wish
	request uint64 // the latest that had it
}

// reset makes the next request a full one, which replaces the broker's session.
func (s *session) reset() { s.epoch = 0 }

func (s *session) answered(id int32) {
	if s.id = id; id == 0 {
		s.epoch = 0 // the broker keeps no session for us
	} else {
		s.epoch = s.epoch%math.MaxInt32 + 1
	}
}

func isSessionError(err error) bool {
	return errors.Is(err, kerr.FetchSessionIDNotFound) || errors.Is(err, kerr.InvalidFetchSessionEpoch) ||
		errors.Is(err, kerr.FetchSessionTopicIDError)
}

func (s *session) request(wishes []wish) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.SessionID, request.SessionEpoch = s.id, s.epoch
	if s.known == nil {
		s.known = map[Source]knownWish{}
	}
	s.wishes = wishes
	s.requests++
	for _, w := range wishes {
		before, known := s.known[w.partition.Source]
		s.known[w.partition.Source] = knownWish{w, s.requests}
		if !known {
			s.grownAt = time.Now()
			s.noteTopic(w.partition.Source)
		}
		if s.epoch == 0 || before.wish != w {
			ask(request, w)
		}
	}
	if len(s.known) > len(wishes) {
		for source, w := range s.known {
			if w.request != s.requests {
				delete(s.known, source)
				forget(request, source)
			}
		}
	}
	return request
}

func ask(request *kmsg.FetchRequest, w wish) {
	if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != w.partition.Topic {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: w.partition.Topic, TopicID: w.partition.TopicID})
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.PartitionMaxBytes = w.partition.Partition, w.leaderEpoch, w.limitBytes
	p.FetchOffset, p.LastFetchedEpoch = w.from.Offset, w.from.Epoch
	topic := &request.Topics[len(request.Topics)-1]
	topic.Partitions = append(topic.Partitions, p)
}

func forget(request *kmsg.FetchRequest, source Source) {
	if request.SessionEpoch == 0 {
		return
	}
	if n := len(request.ForgottenTopics); n == 0 || request.ForgottenTopics[n-1].Topic != source.Topic {
		request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: source.Topic, TopicID: source.TopicID})
	}
	topic := &request.ForgottenTopics[len(request.ForgottenTopics)-1]
	topic.Partitions = append(topic.Partitions, source.Partition)
}

func (s *session) noteTopic(source Source) {
	for _, topic := range s.topics {
		if topic.Topic == source.Topic {
			return
		}
	}
	s.topics = append(s.topics, source)
}

// wishFor finds what was asked of a partition. A response names its topic or
// gives its id, by the broker's version.
func (s *session) wishFor(topic *kmsg.FetchResponseTopic, partition int32) (w wish, ok bool) {
	for _, source := range s.topics {
		if source.Topic == topic.Topic || topic.Topic == "" && source.TopicID == topic.TopicID {
			source.Partition = partition
			known, ok := s.known[source]
			return known.wish, ok
		}
	}
	return wish{}, false
}
