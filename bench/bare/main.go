// Command bare is the benchmark's yardstick: a franz-go poll loop with default options that only counts records.
//
//	bare BROKER TOPIC RECORDS
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: bare BROKER TOPIC RECORDS")
	}
	if err := read(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func read(broker, topic, records string) error {
	want, err := strconv.Atoi(records)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()

	got := 0
	for got < want {
		fetches := client.PollFetches(context.Background())
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(*kgo.Record) { got++ })
	}
	if got != want {
		return fmt.Errorf("read %d records, want %d", got, want)
	}
	return nil
}
