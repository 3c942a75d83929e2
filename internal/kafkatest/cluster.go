// Package kafkatest gives tests a Kafka cluster and the tidemark binary.
//
// The cluster is kfake, unless KAFKA_TEST_BROKERS lists real brokers, such as
// those that scripts/kafka starts. Tests share a real cluster, so they take
// every name from [Cluster.Name].
package kafkatest

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Patience is how long a test waits for what should happen at once. Only a
// failing test waits it out, so it is generous enough for a loaded machine.
const Patience = 3 * time.Minute

// Cluster is a Kafka cluster for one test. Its methods fail that test.
type Cluster struct {
	Brokers []string
	Fake    *kfake.Cluster // nil on real Kafka
	// Client sends each record to the partition that it names.
	Client *kgo.Client
	Admin  *kadm.Client

	t      testing.TB
	prefix string
}

// Real reports whether this test run has real Kafka.
func Real() bool { return os.Getenv("KAFKA_TEST_BROKERS") != "" }

// Heavy skips a test unless this run has real Kafka.
func Heavy(t testing.TB) {
	t.Helper()
	if !Real() {
		t.Skip("needs real Kafka: set KAFKA_TEST_BROKERS, as docs/testing.md shows")
	}
}

// Thorough reports whether slow tests are asked for.
func Thorough() bool { return os.Getenv("KAFKA_TEST_SLOW") != "" }

// Slow skips a test that takes minutes, or downloads another release of Kafka, unless those are asked for.
func Slow(t testing.TB) {
	t.Helper()
	Heavy(t)
	if !Thorough() {
		t.Skip("is slow: set KAFKA_TEST_SLOW=1, as docs/testing.md shows")
	}
}

// Start returns the real cluster if there is one, and a new kfake otherwise.
func Start(t testing.TB) *Cluster {
	t.Helper()
	if !Real() {
		return StartFake(t)
	}
	c := connect(t, strings.Split(os.Getenv("KAFKA_TEST_BROKERS"), ","))
	t.Cleanup(c.deleteTopics)
	return c
}

// StartFake returns a new kfake, with one broker unless opts say otherwise.
func StartFake(t testing.TB, opts ...kfake.Opt) *Cluster {
	t.Helper()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second), kfake.ListenFn(listenLingering)}
	fake, err := kfake.NewCluster(append(defaults, opts...)...)
	if err != nil {
		t.Fatalf("start kfake: %v", err)
	}
	t.Cleanup(fake.Close)
	c := connect(t, fake.ListenAddrs())
	c.Fake = fake
	return c
}

func connect(t testing.TB, brokers []string) *Cluster {
	t.Helper()
	c := &Cluster{Brokers: brokers, t: t, prefix: "test-" + strings.ToLower(rand.Text()[:8]) + "-"}
	c.Client = c.NewClient()
	c.Admin = kadm.NewClient(c.Client)
	return c
}

// For returns the same cluster for a subtest, with names of its own.
func (c *Cluster) For(t testing.TB) *Cluster {
	t.Helper()
	view := connect(t, c.Brokers)
	view.Fake = c.Fake
	return view
}

// BrokerList returns the brokers as TIDEMARK_BROKERS takes them.
func (c *Cluster) BrokerList() string { return strings.Join(c.Brokers, ",") }

// Name makes a topic or group name that no other test uses. When the test
// ends, every topic whose name contains such a name is deleted.
func (c *Cluster) Name(name string) string { return c.prefix + name }

// NewClient returns a client like [Cluster.Client], closed when the test ends.
func (c *Cluster) NewClient(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	defaults := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.UnknownTopicRetries(-1),
		kgo.FetchMaxWait(250 * time.Millisecond),
		kgo.AlwaysRetryEOF(), // a broker that hangs up at once was killed, not misconfigured
	}
	client, err := kgo.NewClient(append(defaults, opts...)...)
	if err != nil {
		c.t.Fatalf("create a client: %v", err)
	}
	c.t.Cleanup(client.Close)
	return client
}

// deleteTopics keeps a shared cluster small. Failing to is no fault of the test.
func (c *Cluster) deleteTopics() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	topics, err := c.Admin.ListTopics(ctx)
	own := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.Contains(name, c.prefix) })
	if err == nil {
		_, err = c.Admin.DeleteTopics(ctx, own...)
	}
	if err != nil {
		c.t.Logf("topics are left behind: %v", err)
	}
}

// Eventually calls check until it returns nil, and fails the test with its
// last error after [Patience].
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// listenLingering works around kfake, which never expires a group member
// whose connection broke while its JoinGroup was waiting. So kfake learns of
// a broken connection only once it has had the time to answer.
func listenLingering(network, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), network, address)
	return lingeringListener{listener}, err
}

type lingeringListener struct{ net.Listener }

func (l lingeringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	return &lingeringConn{Conn: conn, done: done, release: sync.OnceFunc(func() { close(done) })}, nil
}

type lingeringConn struct {
	net.Conn
	done    chan struct{}
	release func()
}

func (c *lingeringConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		select {
		case <-c.done:
		case <-time.After(Patience):
		}
	}
	return n, err
}

func (c *lingeringConn) Close() error {
	c.release()
	return c.Conn.Close()
}
