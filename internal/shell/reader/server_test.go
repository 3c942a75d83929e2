package reader

import (
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/internal/sim"
)

// newServer has no shard, so a read that passes every guard gets 503.
func newServer(t *testing.T, token kafka.Secret, settings ...string) *Server {
	return New(Options{Job: sim.Load(t, settings...), Token: token, Worker: func(status.Place) *shard.Worker { return nil }, Log: slog.New(slog.DiscardHandler)})
}

func ask(t *testing.T, s *Server, method, target, authorization string) (code int, sentence string) {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, target, nil)
	request.Header.Set("Authorization", authorization)
	response := httptest.NewRecorder()
	s.ServeHTTP(response, request)
	var body struct{ Error string }
	if err := json.Unmarshal(response.Body.Bytes(), &body); err != nil || body.Error == "" {
		t.Fatalf("%s: the body is %q", target, response.Body)
	}
	return response.Code, body.Error
}

func TestRequestsAreRefusedWithTheirCause(t *testing.T) {
	s := newServer(t, nil, "WINDOW_SIZE=1h,1d")
	for _, c := range []struct {
		method, target string
		code           int
		words          string
	}{
		{"GET", "http://localhost:9311/windows?key=a", 503, "does not hold"},
		{"GET", "http://[::1]:9311/windows?key=&window=1+day&max_age=5+seconds&at=2026-03-14T10:05:00+01:00", 503, "does not hold"},
		{"GET", "http://rebound.example:9311/windows?key=a", 403, "loopback"},
		{"GET", "http://localhost.example/windows?key=a", 403, "loopback"},
		{"GET", "http://localhost/status", 404, "/windows"},
		{"POST", "http://localhost/windows?key=a", 405, "GET"},
		{"GET", "http://localhost/windows", 400, "key is missing"},
		{"GET", "http://localhost/windows?key=a&key=b", 400, "2 times"},
		{"GET", "http://localhost/windows?key=100%", 400, "%25"},
		{"GET", "http://localhost/windows?key=a&windw=1h", 400, "windw"},
		{"GET", "http://localhost/windows?key=a&window=2h", 400, "1h, 1d"},
		{"GET", "http://localhost/windows?key=a&at=2026-03-14", 400, "RFC 3339"},
		{"GET", "http://localhost/windows?key=a&max_age=5", 400, "no unit"},
	} {
		if code, sentence := ask(t, s, c.method, c.target, ""); code != c.code || !strings.Contains(sentence, c.words) {
			t.Errorf("%s %s: got %d, %s", c.method, c.target, code, sentence)
		}
	}
}

func TestTokenIsRequiredAndFollowsItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	rotate := func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s := newServer(t, kafka.SecretFile(path))
	want := func(authorization string, want int, words string) {
		t.Helper()
		code, sentence := ask(t, s, "GET", "http://tidemark.shop.svc/windows?key=a", authorization)
		if code != want || !strings.Contains(sentence, words) || strings.Contains(sentence, "s3cret") {
			t.Errorf("%q: got %d, %s", authorization, code, sentence)
		}
	}
	rotate("s3cret-1\r\n")
	want("", 401, "missing")
	want("Basic s3cret-1", 401, "missing")
	want("Bearer ", 401, "wrong")
	want("Bearer s3cret", 401, "wrong")
	want("bearer s3cret-1", 503, "does not hold")
	rotate("s3cret-2")
	want("Bearer s3cret-2", 503, "does not hold")
	want("Bearer s3cret-1", 401, "wrong")
	rotate("")
	want("Bearer ", 503, "READ_TOKEN_FILE")
}

func TestOldTokenExpiresUnasked(t *testing.T) {
	value := "old"
	token := &token{secret: func() (string, error) { return value, nil }}
	now := time.Now()
	if err := token.check("Bearer old", now); err != nil {
		t.Fatal(err)
	}
	value = "new"
	if token.check("Bearer old", now.Add(tokenAge)) == nil {
		t.Error("the old token is still taken")
	}
}

func TestCostlyReadsWaitForTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShare()
		began := time.Now()
		var held time.Duration
		for time.Since(began) < time.Minute {
			if !s.await(t.Context(), time.Now()) {
				t.Fatal("a lone client was turned away")
			}
			from := time.Now()
			time.Sleep(200 * time.Millisecond)
			s.charge(from)
			held += time.Since(from)
		}
		if held > time.Since(began)/stateShare {
			t.Errorf("reads held the state for %s of %s", held, time.Since(began))
		}
	})
}
