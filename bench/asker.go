package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

const (
	// readInterval gives 1,000 reads a second.
	readInterval = time.Millisecond
	// floodClients ask as fast as they are answered.
	floodClients = 8
	// mostConnections stays under the number that a replica accepts.
	mostConnections = 200
)

// An asker reads the open windows of a load's keys from one server.
type asker struct {
	server *process
	client *http.Client
	load   workload.Load
	prefix string // of every URL, up to the key
	// leastCount is the count below which an answer is wrong.
	leastCount int
}

// newAsker asks for the windows that hold a time after the load's origin.
func newAsker(server *process, load workload.Load, at time.Duration, leastCount int) *asker {
	when := time.UnixMilli(workload.OriginMs).Add(at).UTC().Format(time.RFC3339)
	transport := &http.Transport{MaxConnsPerHost: mostConnections, MaxIdleConnsPerHost: mostConnections}
	return &asker{
		server: server, client: &http.Client{Transport: transport}, load: load, leastCount: leastCount,
		prefix: "http://" + server.reads + "/windows?at=" + when + "&key=",
	}
}

// count reads how many events a key has.
func (a *asker) count(ctx context.Context, key int) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.prefix+a.load.User(key), nil)
	if err != nil {
		return 0, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	count := int(numberAfter(string(body), `"count":`))
	if response.StatusCode != http.StatusOK || count < a.leastCount {
		return 0, fmt.Errorf("a read was answered with %s: %s", response.Status, body)
	}
	return count, nil
}

func (a *asker) askAny(ctx context.Context) error {
	_, err := a.count(ctx, rand.IntN(a.load.Keys))
	return err
}

// awaitAnswer waits until the server can vouch for a key.
func (a *asker) awaitAnswer(ctx context.Context) error {
	return await(ctx, "a first answer", func() (bool, error) { return a.askAny(ctx) == nil, a.server.alive() })
}

// flood reads as fast as it can for a span, and returns the server's CPU time meanwhile.
func (a *asker) flood(ctx context.Context, span time.Duration) (reads int64, cpu time.Duration, err error) {
	var answered atomic.Int64
	var clients errgroup.Group
	before := a.server.cpu()
	end := time.Now().Add(span)
	for range floodClients {
		clients.Go(func() error {
			for time.Now().Before(end) {
				if err := a.askAny(ctx); err != nil {
					return err
				}
				answered.Add(1)
			}
			return nil
		})
	}
	err = clients.Wait()
	return answered.Load(), a.server.cpu() - before, err
}

// A tally holds the outcomes of requests that run side by side.
type tally struct {
	mu      sync.Mutex
	waitsMs []float64
	failed  int
	failure error // the latest
}

func (t *tally) p99() float64 { return quantile(t.waitsMs, 0.99) }

// paced starts a request at every interval for as long as meanwhile runs, and times each. It does not
// wait for one answer before the next request, or a stall would count once instead of for all that it delays.
func paced(interval time.Duration, request, meanwhile func() error) (*tally, error) {
	t := &tally{}
	timed := func() {
		began := time.Now()
		err := request()
		waited := time.Since(began)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.waitsMs = append(t.waitsMs, waited.Seconds()*1000)
		if err != nil {
			t.failed++
			t.failure = err
		}
	}
	ended := make(chan error, 1)
	go func() { ended <- meanwhile() }()
	var requests sync.WaitGroup
	for due := time.Now(); ; due = due.Add(interval) {
		time.Sleep(time.Until(due))
		select {
		case err := <-ended:
			requests.Wait()
			return t, err
		default:
			requests.Go(timed)
		}
	}
}

// steadily reads 1,000 times a second for as long as meanwhile runs.
func (a *asker) steadily(ctx context.Context, meanwhile func() error) (*tally, error) {
	defer a.client.CloseIdleConnections()
	return paced(readInterval, func() error { return a.askAny(ctx) }, meanwhile)
}
