// Package reader serves reads of open windows over HTTP, on a listener of their own.
// Package reads works out the answers; this one guards them, and keeps them from harming the job.
package reader

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark-stream/tidemark/internal/core/reads"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/serve"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

// The limits on clients. docs/reads.md states them.
const (
	maxConnections = 256
	// maxHeaderBytes holds the request's line too, and so bounds a key.
	maxHeaderBytes = 32 << 10
	writeTimeout   = 10 * time.Second
	// patience is how long a read may wait for its turn, and for a large commit to be applied.
	patience = 2 * time.Second
	// Answers of more than smallAnswerBytes share largeAnswersBytes until their clients have taken them.
	smallAnswerBytes  = 16 << 10
	largeAnswersBytes = 2 * reads.MaxAnswerBytes
)

// Options say what a Server answers from.
type Options struct {
	Job *spec.Spec
	// Token is nil if reads need none.
	Token kafka.Secret
	// Worker returns the replica's worker for a stage, or nil.
	Worker func(status.Place) *shard.Worker
	Log    *slog.Logger
}

// A Server answers the reads of one replica.
type Server struct {
	options Options
	parser  *reads.Parser
	token   *token // nil if reads need none
	share   *share
	metrics *metrics

	// answering lets one read at a time look at the state, so that merges do not add up in memory.
	answering sync.Mutex
	answerer  *reads.Answerer
	unsent    *semaphore.Weighted

	freshnessMu sync.Mutex
	freshness   *reads.Freshness
}

// New returns a server that knows of no listing yet. KeepFresh must run beside it.
func New(o Options) *Server {
	s := &Server{
		options: o, parser: reads.NewParser(o.Job), share: newShare(), metrics: newMetrics(),
		answerer: reads.NewAnswerer(o.Job), unsent: semaphore.NewWeighted(largeAnswersBytes), freshness: reads.NewFreshness(o.Job),
	}
	if o.Token != nil {
		s.token = &token{secret: o.Token}
	}
	return s
}

// Serve answers on l until ctx ends.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	return serve.Server{Handler: s, MaxConnections: maxConnections, MaxHeaderBytes: maxHeaderBytes, WriteTimeout: writeTimeout, Log: s.options.Log}.Serve(ctx, l)
}

var (
	buffers = sync.Pool{New: func() any { return new([]byte) }}
	// The values of these headers are shared, since setting them would allocate.
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	header := w.Header()
	header["Content-Type"] = jsonType
	header["Cache-Control"] = noStore
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)

	answer, err := s.answer((*buffer)[:0], r, began)
	if size := int64(cap(answer)); size <= smallAnswerBytes {
		*buffer = answer
	} else if err == nil && s.unsent.TryAcquire(min(size, largeAnswersBytes)) {
		defer s.unsent.Release(min(size, largeAnswersBytes))
	} else if err == nil {
		err = refusal(http.StatusServiceUnavailable, "other clients have not yet taken their large answers, so there is no room for this one; try again")
	}
	code := http.StatusOK
	if err != nil {
		code, answer = refuse(w, err)
	}
	s.metrics.observe(code, time.Since(began))
	_, _ = w.Write(answer) // A client that has gone needs no answer.
}

func refusal(code int, sentence string) error {
	return reads.Refusal{Status: reads.Status(code), Sentence: sentence}
}

// refuse begins the response to a refusal, and returns its body.
func refuse(w http.ResponseWriter, err error) (code int, body []byte) {
	code = http.StatusServiceUnavailable
	if refused, ok := errors.AsType[reads.Refusal](err); ok {
		code = int(refused.Status)
	}
	switch code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", "GET, HEAD")
	}
	w.WriteHeader(code)
	return code, append(jsontext.AppendString([]byte(`{"error":`), err.Error()), "}\n"...)
}

func (s *Server) answer(dst []byte, r *http.Request, now time.Time) ([]byte, error) {
	if !s.share.await(r.Context(), now) {
		return dst, refusal(http.StatusServiceUnavailable, "reads have used up their share of this replica's time; ask less often, or spread the reads over more replicas")
	}
	if err := s.admit(r, now); err != nil {
		return dst, err
	}
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return dst, refusal(http.StatusBadRequest, "the query cannot be decoded; write characters such as % and ; in a key as %25 and %3B, which curl does with --get --data-urlencode")
	}
	request, err := s.parser.Parse(parameters, now.UnixMilli())
	if err != nil {
		return dst, err
	}
	for {
		answer, retry, err := s.lookUp(dst, &request)
		if err == nil || retry == nil {
			return answer, err
		}
		select {
		case <-retry:
		case <-time.After(patience - time.Since(now)):
			return answer, err
		}
	}
}

// admit refuses a request for who sent it, or for what it is.
func (s *Server) admit(r *http.Request, now time.Time) error {
	if s.token != nil {
		if err := s.token.check(r.Header.Get("Authorization"), now); err != nil {
			return err
		}
	} else if host := (&url.URL{Host: r.Host}).Hostname(); !serve.IsLoopback(host) {
		// A web page could otherwise read through a name of its own that it has pointed at this machine.
		return refusal(http.StatusForbidden, "without a token, reads are answered only for a loopback host; ask localhost or 127.0.0.1, or set "+spec.Prefix+"READ_TOKEN")
	}
	switch {
	case r.URL.Path != "/windows":
		return refusal(http.StatusNotFound, "there is no such path; ask /windows")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return refusal(http.StatusMethodNotAllowed, "reads change nothing; ask with GET")
	}
	return nil
}

// lookUp returns, with an error, a channel that tells when another try may do better, or nil.
func (s *Server) lookUp(dst []byte, request *reads.Request) (answer []byte, retry <-chan struct{}, err error) {
	s.answering.Lock()
	defer s.answering.Unlock()
	answer, err = s.answerer.Answer(dst, request, time.Now().UnixMilli(), func(number int, look func(reads.View)) error {
		worker := s.options.Worker(status.Place{Kind: status.Windows, Shard: number})
		if worker == nil {
			return reads.NotHeld(number)
		}
		held, settled := worker.Visit(func(view stage.View) {
			defer s.share.charge(time.Now())
			look(reads.View{View: view, AsOfMs: s.asOfMs(number, view)})
		})
		if !held {
			retry = settled
			return reads.NotHeld(number)
		}
		return nil
	})
	return answer, retry, err
}
