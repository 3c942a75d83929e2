package replica

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/internal/shell/monitor"
	"github.com/tidemark-stream/tidemark/internal/shell/reader"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

// Sidecar is a replica with its HTTP endpoints.
type Sidecar struct {
	replica *replica
	// listener is for HTTP_ADDR and readListener for READ_ADDR. Each is nil if that is off.
	listener, readListener net.Listener
}

// Listen returns a sidecar that has its HTTP address and its place in the registerer. Run gives both back.
func Listen(cfg shard.Setup, version string) (_ *Sidecar, err error) {
	r := newReplica(cfg)
	options := monitor.Options{Job: &r.cfg.Spec, Version: version, Snapshot: r.snapshot, Post: r.job.Board.Tell, Registerer: cfg.Registerer, Log: cfg.Log}
	if cfg.ReadAddr != "" {
		r.reader = reader.New(reader.Options{Job: &r.cfg.Spec, Token: cfg.ReadToken, Worker: r.worker, Log: cfg.Log})
		options.Collectors = r.reader.Collectors()
	}
	if r.monitor, err = monitor.New(options); err != nil {
		return nil, err
	}
	r.cfg.Kafka.Hooks = slices.Concat(cfg.Kafka.Hooks, r.monitor.ClientHooks())
	s := &Sidecar{replica: r}
	if s.listener, err = listen("HTTP_ADDR", cfg.HTTPAddr); err == nil {
		s.readListener, err = listen("READ_ADDR", cfg.ReadAddr)
	}
	if err == nil {
		return s, nil
	}
	if s.listener != nil {
		s.listener.Close()
	}
	r.monitor.Close()
	return nil, err
}

// listen returns nil for an address that is off.
func listen(setting, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; set %s%s to a free address, or to off", err, spec.Prefix, setting)
	}
	return listener, nil
}

// Addr returns where HTTP is served, or "off".
func (s *Sidecar) Addr() string { return addressOf(s.listener) }

// ReadAddr returns where reads are answered, or "off".
func (s *Sidecar) ReadAddr() string { return addressOf(s.readListener) }

func addressOf(listener net.Listener) string {
	if listener == nil {
		return "off"
	}
	return listener.Addr().String()
}

// Look returns the replica as it is now, and what that means.
func (s *Sidecar) Look() (status.Snapshot, verdict.Judgement) { return s.replica.monitor.Look() }

// Handler returns the HTTP endpoints, for a program that serves them itself.
func (s *Sidecar) Handler() http.Handler { return s.replica.monitor.Handler() }

// Run works until ctx ends or a bounded run is complete, and commits before it returns.
func (s *Sidecar) Run(ctx context.Context) error {
	r := s.replica
	defer r.monitor.Close()
	var background sync.WaitGroup
	defer background.Wait()
	// The probes must answer during the last commit too.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	background.Go(func() { r.monitor.Watch(life) })
	if s.listener != nil {
		background.Go(func() {
			if err := r.monitor.Serve(life, s.listener); err != nil {
				r.cfg.Log.Error("HTTP is no longer served", "error", err)
			}
		})
	}

	if s.readListener != nil {
		background.Go(func() {
			if err := r.reader.Serve(life, s.readListener); err != nil {
				r.cfg.Log.Error("reads are no longer answered", "error", err)
			}
		})
	}
	err := r.run(ctx)
	r.monitor.Conclude()
	if err == nil || r.cfg.ExitOnFailure {
		return err
	}
	r.cfg.Log.Error("failed, and staying up as TIDEMARK_EXIT_ON_FAILURE is false", "error", err)
	r.note(&r.failure, err.Error())
	<-ctx.Done()
	return nil
}
