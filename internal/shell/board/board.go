// Package board lets the replicas of an application see how far every shard is, and how well.
//
// A post is the metadata of an offset committed for the group <app id>.progress,
// so one request reads them all and nothing needs trimming. Posts only ever let
// an idle partition follow the rest, explain a wait, or end a bounded run. One
// that is stale or missing delays, and never changes what a crashed shard holds.
package board

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	// Shards wait for each other's posts, and Event Hubs takes four commits a second.
	// The post of a lone shard is only for standbys to show.
	exchangeInterval, loneInterval = 250 * time.Millisecond, time.Second
	// maxPostBytes is within the brokers' offset.metadata.max.bytes, unless that was lowered.
	// Posts are then halved until they are taken, or nothing but their progress is left.
	maxPostBytes, minPostBytes = 4000, 125
	// postsARequest keeps a commit within the 1 MiB that the brokers' offsets topic takes.
	postsARequest = 128
	// A post is renewed every beatInterval even if it is unchanged, so that
	// one which stays the same means that its stage is not running.
	beatInterval    = 2 * time.Second
	exchangeTimeout = 3 * beatInterval
)

// Post is what one stage says of itself.
type Post struct {
	stage.Post
	status.Account

	// StateOffset is the committed offset, which keeps lag tools from seeing lag.
	StateOffset int64 `json:"-"`
	// SeenAt is when this process last saw the post change.
	SeenAt time.Time `json:"-"`
}

// notice is a post as it is stored.
type notice struct {
	Post
	Beat int64
}

// Board holds the latest post of every stage. It is safe for concurrent use.
type Board struct {
	log    *slog.Logger
	group  string
	topics map[status.StageKind]string

	mu    sync.Mutex
	posts map[status.StageKind][]Post
	ours  map[status.Place]bool
	texts map[status.Place]string // as last written or read
	// readAt and writtenAt are when posts were last read and written, and trouble why that has failed since.
	readAt, writtenAt time.Time
	trouble           string
	postBytes         int
}

// New returns a board on which every stage holds the watermark, having said nothing yet.
func New(cfg *spec.Spec, log *slog.Logger) *Board {
	now := time.Now()
	b := &Board{
		log: log, group: cfg.ProgressGroup(), topics: map[status.StageKind]string{status.Windows: cfg.StateTopic},
		posts: map[status.StageKind][]Post{}, ours: map[status.Place]bool{}, texts: map[status.Place]string{},
		readAt: now, writtenAt: now, postBytes: maxPostBytes,
	}
	if cfg.Routed() {
		b.topics[status.Router] = cfg.RouterStateTopic()
	}
	unknown := Post{Post: stage.Post{Progress: watermark.Progress{SlowestMs: watermark.None, LeaderMs: watermark.None}}, SeenAt: now}
	for kind := range b.topics {
		b.posts[kind] = slices.Repeat([]Post{unknown}, cfg.Shards)
	}
	return b
}

// Join has this process speak for a stage that it is about to restore. What
// the last post said of a bounded run was another run's, or is to be done again.
func (b *Board) Join(at status.Place) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := &b.posts[at.Kind][at.Shard]
	p.Read = 0
	p.Reached = 0
	b.ours[at] = true
}

// Put sets how far a stage of this process is.
func (b *Board) Put(at status.Place, post stage.Post, stateOffset int64) {
	post.Fresh = true
	b.update(at, func(p *Post) { p.Post, p.StateOffset = post, stateOffset })
}

// Tell sets what there is to say of a stage of this process.
func (b *Board) Tell(at status.Place, account status.Account) {
	b.update(at, func(p *Post) { p.Account = account })
}

func (b *Board) update(at status.Place, change func(*Post)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := &b.posts[at.Kind][at.Shard]
	if b.ours[at] {
		change(p)
		p.SeenAt = time.Now()
	}
}

// Leave stops renewing a stage's post.
func (b *Board) Leave(at status.Place) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.ours, at)
}

// Peers returns every stage of the job as last posted. A stage is silent only
// for as long as the board has been read, so our own outage blames nobody else.
func (b *Board) Peers() (peers []status.Peer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, kind := range []status.StageKind{status.Windows, status.Router} {
		for shard, p := range b.posts[kind] {
			peer := status.Peer{Place: status.Place{Kind: kind, Shard: shard}, Progress: p.Progress, Account: p.Account}
			if b.readAt.After(p.SeenAt) {
				peer.SilentMs = b.readAt.Sub(p.SeenAt).Milliseconds()
			}
			peer.StaleMs = time.Since(b.readAt).Milliseconds()
			if b.ours[peer.Place] {
				peer.StaleMs = time.Since(b.writtenAt).Milliseconds()
			}
			peer.Trouble = b.trouble
			peers = append(peers, peer)
		}
	}
	return peers
}

// Progress returns what stages need of the posts.
func (b *Board) Progress() *stage.Posts {
	b.mu.Lock()
	defer b.mu.Unlock()
	of := func(kind status.StageKind) (posts []stage.Post) {
		for _, p := range b.posts[kind] {
			posts = append(posts, p.Post)
		}
		return posts
	}
	return &stage.Posts{Windows: of(status.Windows), Routers: of(status.Router)}
}

// Share exchanges posts with the other replicas until ctx ends. It gives up
// only at an error that waiting will not mend.
func (b *Board) Share(ctx context.Context, client *kgo.Client) error {
	interval := exchangeInterval
	if len(b.Peers()) == 1 {
		interval = loneInterval
	}
	for {
		err := b.Exchange(ctx, client)
		if _, permanent := kafka.Explain(err); permanent {
			return kafka.Explained(err)
		} else if err != nil {
			b.log.Debug("shards could not exchange their progress", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// Exchange writes this process's changed posts, and reads the others even if that has failed.
func (b *Board) Exchange(ctx context.Context, client *kgo.Client) error {
	err := b.write(ctx, client)
	err = cmp.Or(err, b.read(ctx, client))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trouble, _ = kafka.Explain(err)
	return err
}

func (b *Board) write(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	for changed := range slices.Chunk(b.changed(), postsARequest) {
		var offsets kadm.Offsets
		for _, offset := range changed {
			offsets.Add(offset)
		}
		err := kadm.NewClient(client).CommitAllOffsets(ctx, b.group, offsets)
		if errors.Is(err, kerr.OffsetMetadataTooLarge) {
			b.shorten()
			return errors.New("the brokers refuse offset metadata as long as a shard's progress: raise their offset.metadata.max.bytes to 1024 or more")
		}
		if err != nil {
			return fmt.Errorf("committing the offsets of group %s: %w", b.group, err)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writtenAt = time.Now()
	return nil
}

func (b *Board) shorten() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.postBytes = max(b.postBytes/2, minPostBytes)
}

func (b *Board) read(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	offsets, err := kafka.GroupOffsets(ctx, client, b.group)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readAt = time.Now()
	for kind, topic := range b.topics {
		for shard := range b.posts[kind] {
			at := status.Place{Kind: kind, Shard: shard}
			text := offsets[topic][int32(shard)].Metadata
			var n notice
			if text != b.texts[at] && !b.ours[at] && json.Unmarshal([]byte(text), &n) == nil {
				n.SeenAt = b.readAt
				n.StateOffset = offsets[topic][int32(shard)].At
				_, n.Fresh = b.texts[at]
				b.posts[kind][shard] = n.Post
			}
			b.texts[at] = text
		}
	}
	return nil
}

// changed returns our posts that differ from what Kafka was last seen to have.
func (b *Board) changed() (offsets []kadm.Offset) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for at := range b.ours {
		p := b.posts[at.Kind][at.Shard]
		if text := p.text(b.postBytes); text != b.texts[at] {
			offsets = append(offsets, kadm.Offset{Topic: b.topics[at.Kind], Partition: int32(at.Shard), At: p.StateOffset, LeaderEpoch: -1, Metadata: text})
		}
	}
	return offsets
}

// text is the post as it is stored. Its sentences, which may be of any length, are cut until
// it fits in limit. If that is not enough, it has only the progress, on which results depend.
func (p Post) text(limit int) string {
	text := p.encode()
	for most := limit / 2; len(text) > limit && most > 0; most = most * 3 / 4 {
		p.Account = shortened(p.Account, most)
		text = p.encode()
	}
	if len(text) > limit {
		p.Account = status.Account{}
		return p.encode()
	}
	return text
}

func (p Post) encode() string {
	text, _ := json.Marshal(notice{p, p.SeenAt.UnixMilli() / beatInterval.Milliseconds()}) // plain values cannot fail
	return string(text)
}

// shortened returns a copy in which no sentence has more than most characters and an ellipsis.
func shortened(a status.Account, most int) status.Account {
	cut := func(sentences ...*string) {
		for _, s := range sentences {
			if utf8.RuneCountInString(*s) > most {
				*s = fmt.Sprintf("%.*s…", most, *s)
			}
		}
	}
	if a.Hold != nil {
		a.Hold = new(*a.Hold)
		cut(&a.Hold.Reason, &a.Hold.Advice)
	}
	if a.Summary != nil {
		a.Summary = new(*a.Summary)
		cut(&a.Summary.Verdict.Headline, &a.Summary.Verdict.Reason, &a.Summary.Verdict.Advice)
	}
	return a
}
