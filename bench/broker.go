package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A broker is the one Kafka node that all contenders use.
type broker struct {
	addr   string
	client *kgo.Client
	admin  *kadm.Client
}

func connect(addr string) (*broker, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return &broker{addr: addr, client: client, admin: kadm.NewClient(client)}, nil
}

// startKafka starts the broker in dir, on its old data if it has any. One that already runs there is
// used as it is, and stop then leaves it running.
func startKafka(ctx context.Context, dir string, port int) (stop func(), err error) {
	if kafkaProcess(dir) != nil {
		return func() {}, nil
	}
	args := []string{"restart", "--dir", dir}
	if _, err := os.Stat(filepath.Join(dir, "1", "data")); err != nil {
		// Housekeeping gets production's pace again, so that it does not disturb the measurements.
		args = []string{"start", "--dir", dir, "--port", strconv.Itoa(port),
			"--set", "log.retention.check.interval.ms=300000", "--set", "log.cleaner.backoff.ms=15000",
			"--set", "log.index.size.max.bytes=10485760", "--set", "socket.send.buffer.bytes=-1"}
	}
	log.Printf("starting Kafka in %s", dir)
	script := exec.CommandContext(ctx, "scripts/kafka", args...)
	script.Env = append(os.Environ(), "KAFKA_JAVA_OPTIONS=-Xms2g -Xmx2g -XX:+UseParallelGC")
	if err := run(script); err != nil {
		return nil, err
	}
	return func() {
		// After a clean shutdown the next start need not recover gigabytes of log.
		if kafka := kafkaProcess(dir); kafka != nil && kafka.Signal(syscall.SIGTERM) == nil {
			for kafkaProcess(dir) != nil {
				time.Sleep(100 * time.Millisecond)
			}
		}
	}, nil
}

// cacheTopic reads a topic's log from the broker's directory, so that no contender waits for the disk.
func cacheTopic(dir, topic string) error {
	segments, err := filepath.Glob(filepath.Join(dir, "1", "data", topic+"-*", "*.log"))
	for _, path := range segments {
		segment, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, segment)
		if err = errors.Join(err, segment.Close()); err != nil {
			return err
		}
	}
	return err
}

// kafkaProcess returns the broker that runs in dir, or nil.
func kafkaProcess(dir string) *os.Process {
	text, _ := os.ReadFile(filepath.Join(dir, "1", "pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if !strings.Contains(procFile(pid, "cmdline"), filepath.Join(dir, "1", "server.properties")) {
		return nil
	}
	process, _ := os.FindProcess(pid)
	return process
}

// createTopic returns once every partition answers.
func (b *broker) createTopic(ctx context.Context, topic string, partitions int) (kadm.TopicID, error) {
	keepForever := map[string]*string{"retention.ms": new("-1")} // the records' timestamps are old
	created, err := b.admin.CreateTopic(ctx, int32(partitions), 1, keepForever, topic)
	if err != nil {
		return created.ID, fmt.Errorf("creating %s: %w", topic, err)
	}
	return created.ID, await(ctx, "topic "+topic, func() (bool, error) {
		ends, err := b.admin.ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions, nil
	})
}

func (b *broker) deleteTopics(ctx context.Context, prefix string) error {
	topics, err := b.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	deleted, err := b.admin.DeleteTopics(ctx, names...)
	return errors.Join(err, deleted.Error())
}

// A position tells how much of its input a job has committed.
type position struct {
	events int64
	least  int64 // the offset of the partition that is furthest behind
}

func (b *broker) committed(ctx context.Context, j *job) position {
	offsets, _ := b.admin.FetchOffsets(ctx, j.id) // a group that does not exist yet has committed nothing
	var at position
	for partition := range int32(j.layout.partitions) {
		offset := max(offsets[j.input][partition].At, 0)
		at.events += offset
		if partition == 0 || offset < at.least {
			at.least = offset
		}
	}
	return at
}

// stableRecords counts the records of a topic, and the markers among them, that no open transaction holds back.
func (b *broker) stableRecords(ctx context.Context, topic string) (records int64) {
	ends, _ := b.admin.ListCommittedOffsets(ctx, topic) // The caller asks again.
	ends.Each(func(end kadm.ListedOffset) { records += max(end.Offset, 0) })
	return records
}

// reader returns a client that sees the committed records of a topic from its start.
func (b *broker) reader(topic string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options,
		kgo.SeedBrokers(b.addr), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
}

// readAll passes each every record that is committed by now.
func (b *broker) readAll(ctx context.Context, topic string, each func(*kgo.Record) error) error {
	ends, err := b.admin.ListCommittedOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	reader, err := b.reader(topic, kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer reader.Close()

	for len(unread) > 0 {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				if err := each(record); err != nil {
					return err
				}
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return nil
}
