//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fault is something that happens to a job. What strike returns, if anything,
// ends the fault, and is called once the job has recovered without that.
type fault struct {
	name   string
	strike func(*chaos) (finish func())
}

var faults = []fault{
	{"SIGKILL", func(c *chaos) func() {
		c.takeVictim().kill()
		return c.join
	}},
	{"commit reply lost", func(c *chaos) func() {
		c.await(strike(c.proxy, 1+c.random.Int64N(4), is(kmsg.EndTxn), loseReply))
		return nil
	}},
	{"SIGTERM", func(c *chaos) func() {
		c.takeVictim().stop()
		return c.join
	}},
	{"SIGSTOP", func(c *chaos) func() {
		victim := c.takeVictim()
		victim.Signal(syscall.SIGSTOP)
		return func() {
			victim.Signal(syscall.SIGCONT)
			c.replicas = append(c.replicas, victim)
		}
	}},
	{"produce failed", func(c *chaos) func() {
		c.await(strike(c.proxy, 1, is(kmsg.Produce), failOneTopic))
		return nil
	}},
	{"replica joins and one leaves", func(c *chaos) func() {
		c.join()
		c.replicas[len(c.replicas)-1].awaitReady()
		return func() { c.takeVictim().stop() }
	}},
	{"SIGSTOP about as long as the timeout", func(c *chaos) func() {
		victim := c.takeVictim()
		victim.Signal(syscall.SIGSTOP)
		time.Sleep(time.Duration(2000+c.random.IntN(2000)) * time.Millisecond)
		victim.Signal(syscall.SIGCONT)
		c.replicas = append(c.replicas, victim)
		return nil
	}},
}

func (c *chaos) join() {
	r := c.start()
	r.awaitOK("/healthz")
	c.replicas = append(c.replicas, r)
}

// takeVictim removes a replica from the list: one that has work, if any has.
func (c *chaos) takeVictim() *replica {
	c.random.Shuffle(len(c.replicas), func(a, b int) { c.replicas[a], c.replicas[b] = c.replicas[b], c.replicas[a] })
	i := max(0, slices.IndexFunc(c.replicas, func(r *replica) bool {
		role := r.status().Role
		return role == "active" || role == "restoring"
	}))
	victim := c.replicas[i]
	c.replicas = slices.Delete(c.replicas, i, i+1)
	return victim
}

// recoveryTimes collects, for faults that met a healthy job and cluster, the
// time until a read_committed reader had new output from every shard.
type recoveryTimes struct {
	mu               sync.Mutex
	counts           map[string]int
	byFault          map[string][]time.Duration
	records, results int
}

func (r *recoveryTimes) count(fault string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[fault]++
}

func (r *recoveryTimes) add(fault string, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byFault[fault] = append(r.byFault[fault], took)
}

func (r *recoveryTimes) addChecked(records, results int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records += records
	r.results += results
}

func (r *recoveryTimes) report(t *testing.T) {
	var table strings.Builder
	all := 0
	for _, fault := range slices.Sorted(maps.Keys(r.counts)) {
		all += r.counts[fault]
		fmt.Fprintf(&table, "\n%4d %-38s", r.counts[fault], fault)
		if took := slices.Sorted(slices.Values(r.byFault[fault])); len(took) > 0 {
			fmt.Fprintf(&table, "recovery of %d: median %.1f s, longest %.1f s", len(took), took[len(took)/2].Seconds(), took[len(took)-1].Seconds())
		}
	}
	t.Logf("seed %d: %d faults; %d records and %d results found right%s", *chaosSeed, all, r.records, r.results, &table)
}
