package config

import (
	"cmp"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

// Limits on SHARDS. Routing takes a partition for every pair of shards.
const (
	maxRoutedShards = 64
	maxShards       = 1024
)

const defaultCheckTimeout = 10 * time.Second

// Load reads variables in the form of os.Environ. Without needKafka, no broker
// or topic is required and no file of Kafka credentials is opened. The error is a
// usage.Error with every problem.
func Load(environ []string, needKafka bool) (Config, error) {
	return LoadWith(environ, needKafka, Extensions{})
}

// Extensions are what a Go program adds to the settings.
type Extensions struct {
	// Functions can be called in expressions. expr.FreeName must allow their names.
	Functions map[string]*expr.Function
	// Decode becomes event.Options.Decode.
	Decode func(value []byte) (any, error)
	// Log is slog's default if nil.
	Log *slog.Logger
}

// LoadWith is Load for a program with extensions.
func LoadWith(environ []string, needKafka bool, with Extensions) (Config, error) {
	l := newLoader(environ)
	var c Config
	l.parser.Functions = with.Functions
	c.Event.Decode = with.Decode
	c.Log = cmp.Or(with.Log, slog.Default())
	l.loadTopics(&c, needKafka)
	c.Kafka = l.loadKafka(needKafka)
	c.Kafka.Log = c.Log
	l.loadEvents(&c)
	sources := l.loadLookups(&c, needKafka)
	l.loadWindows(&c)
	l.loadWatermark(&c)
	l.loadResults(&c)
	l.loadSchemas(&c)
	l.loadRunning(&c)
	l.loadReads(&c, needKafka)
	l.loadTables(&c, sources)
	if len(l.problems) > 0 {
		return Config{}, l.problems
	}
	c.Warnings = l.warnings
	return c, nil
}

func (l *loader) loadRunning(c *Config) {
	c.StopAt = spec.StopAt(l.StopAt)
	c.AcceptLostInput = bool(l.AcceptLostInput)
	c.StartupTimeout = l.StartupTimeout.orOff()
	c.CheckTimeout, c.ExitOnFailure = pick(l.isSet("STARTUP_TIMEOUT"), c.StartupTimeout, defaultCheckTimeout), bool(l.ExitOnFailure)
	if !c.ExitOnFailure && c.StopAt != spec.Never && l.sound("STOP_AT") {
		l.refuse("EXIT_ON_FAILURE", "a run with %sSTOP_AT=%s must end, and its exit code is its verdict; unset this", Prefix, c.StopAt)
	}
	switch fold(l.StartAt) {
	case "earliest", "beginning":
	case "latest", "end":
		c.StartAt.Latest = true
	default:
		var at instant
		if err := at.UnmarshalText([]byte(l.StartAt)); err != nil {
			l.refuse("START_AT", "%v, nor earliest or latest", err)
		}
		c.StartAt.Time = at.Time
	}

	c.CommitInterval, c.ReplicaTimeout = time.Duration(l.CommitInterval), time.Duration(l.ReplicaTimeout)
	if c.CommitInterval == 0 {
		l.refuse("COMMIT_INTERVAL", "must be at least 1ms; a fired window does not wait for it")
	}
	if c.ReplicaTimeout < time.Second || c.ReplicaTimeout > day {
		l.refuse("REPLICA_TIMEOUT", "must be between 1s and 1d, and brokers want 6s to 30m by default")
	}

	c.MaxStateBytes = int64(l.MaxState)
	c.Standbys = int(l.Standbys)
	c.Shards = int(l.Shards)
	c.KeysArePartitioned = bool(l.KeysArePartitioned)
	switch {
	case c.Shards > maxShards:
		l.refuse("SHARDS", "%d is more than the limit of %d", c.Shards, maxShards)
	case c.Shards > maxRoutedShards && c.Routed() && l.sound("KEYS_ARE_PARTITIONED"):
		l.refuse("SHARDS", "%d shards would route through %d partitions; the limit is %d, or %d with %sKEYS_ARE_PARTITIONED=true",
			c.Shards, c.Shards*c.Shards, maxRoutedShards, maxShards, Prefix)
	}
	if c.Shards > 1 && c.KeysArePartitioned && len(c.Event.KeyFields) == 0 && l.sound("KEY_FIELDS") {
		l.refuse("KEYS_ARE_PARTITIONED", "with %sKEY_FIELDS=none the one key is in every partition, so each shard would report a part of it; use one shard", Prefix)
	}

	c.HTTPAddr = l.httpAddr()
	c.Pprof = bool(l.Pprof)
	c.ShowResults = bool(l.ShowResults)
	l.loadLog(c)
}

func (l *loader) httpAddr() string {
	if isOff(l.HTTPAddr) {
		l.ignore("HTTP_ADDR=off", "PPROF")
		return ""
	}
	address, ok := parseListenAddress(l.HTTPAddr)
	if !ok {
		l.refuse("HTTP_ADDR", "%q is neither an address such as :9310 or 127.0.0.1:9310, nor off", l.HTTPAddr)
	}
	return address
}

// parseListenAddress reads host:port, a port alone, or either as a URL.
func parseListenAddress(typed string) (address string, ok bool) {
	address = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(typed), "http://"), "/")
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	_, port, err := net.SplitHostPort(address)
	_, notPort := strconv.ParseUint(port, 10, 16)
	return address, err == nil && notPort == nil
}

// HTTPAddr reads that one setting, for probes that must not depend on the others. It is empty for off.
func HTTPAddr(environ []string) (string, error) {
	l := newLoader(environ)
	l.problems = nil
	address := l.httpAddr()
	if len(l.problems) == 0 {
		return address, nil
	}
	return "", l.problems
}
