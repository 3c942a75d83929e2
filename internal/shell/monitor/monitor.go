// Package monitor shows a replica to people and machines: the probes, the
// status as JSON and as a page, the log, and the Prometheus metrics. All of them
// are views of one status.Snapshot and its verdict, so nothing here costs the
// way of a record anything.
package monitor

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/internal/shell/serve"
)

//go:embed page
var pageFiles embed.FS

// contentPolicy lets the page load its own files and nothing else. Trusted
// types make the browser refuse any string that is assigned as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Options says what a Monitor shows.
type Options struct {
	Job     *spec.Spec
	Version string
	// Replica names this process to the others. The default is the host's name and the process id.
	Replica string
	// Snapshot must not wait for Kafka. The Monitor sets its time and its throttling.
	Snapshot func() status.Snapshot
	// Post, if set, passes what there is to say of a stage to the other replicas.
	Post func(status.Place, status.Account)
	// Collectors are further metrics for /metrics.
	Collectors []prometheus.Collector
	// Registerer, if set, gets tidemark's own metrics too, until Close.
	Registerer prometheus.Registerer
	Log        *slog.Logger
}

// A Monitor serves one replica. It is safe for concurrent use.
type Monitor struct {
	options  Options
	now      func() time.Time
	job      Job
	clients  *clientMetrics
	registry *prometheus.Registry
	journal  *journal

	mu      sync.Mutex
	history status.History
}

// New fails if the registerer already has tidemark's metrics.
func New(o Options) (*Monitor, error) {
	if o.Replica == "" {
		host, _ := os.Hostname() // the process id will do without it
		o.Replica = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	m := &Monitor{options: o, now: time.Now, job: newJob(o.Job), registry: prometheus.NewRegistry(), journal: newJournal(o.Log)}
	m.clients = newClientMetrics(func() time.Time { return m.now() })
	m.registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.registry.MustRegister(o.Collectors...)
	if o.Registerer != nil {
		if err := o.Registerer.Register(collector{m}); err != nil {
			return nil, fmt.Errorf("registering the metrics: %w; jobs that share a registerer need labels of their own, from prometheus.WrapRegistererWith", err)
		}
	}
	return m, nil
}

// Close takes the metrics out of the registerer.
func (m *Monitor) Close() {
	if m.options.Registerer != nil {
		m.options.Registerer.Unregister(collector{m})
	}
}

// Look returns the replica as it is now, and what that means.
func (m *Monitor) Look() (status.Snapshot, verdict.Judgement) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.options.Snapshot()
	s.AtMs, s.ThrottledUntilMs = m.now().UnixMilli(), m.clients.throttledUntilMs.Load()
	s = m.history.Add(s)
	judgement := verdict.Judge(m.options.Job, s)
	for _, stage := range judgement.Stages {
		stage.Account.Summary.Replica = m.options.Replica
	}
	return s, judgement
}

// ClientHooks returns the hooks that count Kafka traffic. Any number of
// clients may share them, at once or in turn.
func (m *Monitor) ClientHooks() []kgo.Hook { return []kgo.Hook{m.clients} }

// Handler returns the HTTP endpoints. They answer GET and HEAD only.
func (m *Monitor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.serveReady)
	mux.Handle("GET /status", &sharer{handler: http.HandlerFunc(m.serveStatus)})
	options := promhttp.HandlerOpts{ErrorLog: m.errorLog(), ErrorHandling: promhttp.ContinueOnError}
	mux.Handle("GET /metrics", &sharer{handler: promhttp.HandlerFor(m.registry, options)})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, pageFiles, "page/index.html")
	})
	mux.HandleFunc("GET /page/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, pageFiles, "page/"+r.PathValue("file"))
	})
	if m.options.Job.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (m *Monitor) serveReady(w http.ResponseWriter, _ *http.Request) {
	s, judgement := m.Look()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if ready(s.Role, judgement) {
		fmt.Fprintln(w, "ready:", s.Role)
	} else {
		http.Error(w, "not ready: "+cmp.Or(judgement.Waiting, judgement.Copying, string(s.Role)), http.StatusServiceUnavailable)
	}
}

func ready(role status.Role, j verdict.Judgement) bool {
	return j.Waiting == "" && j.Copying == "" && (role == status.Active || role == status.Standby)
}

func (m *Monitor) serveStatus(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	// It holds only plain values, and is written to memory.
	_ = json.NewEncoder(w).Encode(m.report(m.Look()))
}

// Serve answers on l until ctx ends, then closes l and returns nil.
const mostConnections = 256

// Serve answers on l until ctx ends, then closes l and returns nil.
func (m *Monitor) Serve(ctx context.Context, l net.Listener) error {
	return serve.Server{
		Handler:        m.Handler(),
		MaxConnections: mostConnections,
		MaxHeaderBytes: 64 << 10,
		WriteTimeout:   30 * time.Second, // pprof extends it by the length of a profile
		Log:            m.options.Log,
	}.Serve(ctx, l)
}

func (m *Monitor) errorLog() *log.Logger {
	return slog.NewLogLogger(m.options.Log.Handler(), slog.LevelWarn)
}
