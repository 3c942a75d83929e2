package monitor

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// At most mostAnswers of one route are in memory at once.
	mostAnswers = 4
	// An answer that is still being sent serves further clients for sharedFor.
	sharedFor = time.Second
)

// A sharer keeps the memory of a route with large answers from following the
// number of its clients. It makes one answer at a time, sends the same bytes to
// all who ask meanwhile, and cuts off the slowest readers when too many answers
// are held. A client that reads promptly is never refused.
type sharer struct {
	handler http.Handler

	mu      sync.Mutex
	answers []*answer // those that have readers, oldest first
}

// answer is a response, kept whole.
type answer struct {
	variant string // the request headers that it depends on
	madeAt  time.Time
	header  http.Header
	code    int
	body    bytes.Buffer
	readers []*http.ResponseController
}

func (a *answer) Header() http.Header         { return a.header }
func (a *answer) WriteHeader(code int)        { a.code = code }
func (a *answer) Write(b []byte) (int, error) { return a.body.Write(b) }

func (s *sharer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reader := http.NewResponseController(w)
	a := s.join(r, reader)
	defer s.leave(a, reader)
	maps.Copy(w.Header(), a.header)
	w.Header().Set("Content-Length", strconv.Itoa(a.body.Len()))
	w.WriteHeader(a.code)
	_, _ = w.Write(a.body.Bytes()) // it fails only when the client has gone
}

func (s *sharer) join(r *http.Request, reader *http.ResponseController) *answer {
	askedAt := time.Now()
	variant := r.Header.Get("Accept") + "\n" + r.Header.Get("Accept-Encoding")
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.answers, func(a *answer) bool { return a.variant == variant && askedAt.Sub(a.madeAt) < sharedFor })
	if at < 0 {
		if len(s.answers) == mostAnswers {
			for _, slow := range s.answers[0].readers {
				_ = slow.SetWriteDeadline(time.Now()) // a writer without deadlines is not a connection
			}
			s.answers = slices.Delete(s.answers, 0, 1)
		}
		a := &answer{variant: variant, header: http.Header{}, code: http.StatusOK}
		s.handler.ServeHTTP(a, r)
		a.madeAt = time.Now()
		at = len(s.answers)
		s.answers = append(s.answers, a)
	}
	a := s.answers[at]
	a.readers = append(a.readers, reader)
	return a
}

func (s *sharer) leave(a *answer, reader *http.ResponseController) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.readers = slices.DeleteFunc(a.readers, func(other *http.ResponseController) bool { return other == reader })
	s.answers = slices.DeleteFunc(s.answers, func(a *answer) bool { return len(a.readers) == 0 })
}
