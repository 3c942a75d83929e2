package registry

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/format"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// recording is what Confluent's Python serializers registered and wrote; see
// testdata/generate.py.
type recording struct {
	Answers map[string]json.RawMessage
	Records map[string]event.Record
}

var fixtures = func() (r recording) {
	must(0, json.Unmarshal(must(os.ReadFile("testdata/fixtures.json")), &r))
	return r
}()

func (rec recording) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, ok := rec.Answers[r.URL.Path]
	if r.URL.Path == "/schemas/types" {
		answer = []byte(`["AVRO"]`)
	} else if !ok {
		w.WriteHeader(http.StatusNotFound)
		answer = []byte(`{"error_code":40403,"message":"Schema not found"}`)
	}
	must(w.Write(answer))
}

func serve(t testing.TB, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// waiting is a client whose callers wait for the answer or the first failure.
type waiting struct{ *Client }

// patient also believes a denial at once, as a client does after garbage.
func patient(o Options) waiting {
	c := must(New(o))
	for i := range c.absences {
		c.absences[i] = time.Now().Add(time.Hour)
	}
	return waiting{c}
}

func (w waiting) Schema(id format.SchemaID) (format.Schema, error) {
	for {
		changed := w.Changed()
		_, _ = w.Client.Schema(id)
		w.mu.Lock()
		e := *w.entries[id]
		w.mu.Unlock()
		if !e.fetching {
			return e.schema, e.err
		}
		<-changed
	}
}

var first = format.SchemaID{Number: 1}

func TestBacksOffAndRecovers(t *testing.T) {
	var requests, status atomic.Int32
	client := patient(Options{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); status.Load() {
		case 0:
			fixtures.ServeHTTP(w, r)
		case http.StatusAccepted:
			fmt.Fprint(w, "{}")
		case http.StatusPartialContent:
			fmt.Fprint(w, strings.Repeat(" ", maxSchemaBytes+1))
		default:
			http.Error(w, "<html>", int(status.Load()))
		}
	}))})
	var elapsed atomic.Int64
	client.now = func() time.Time { return time.Unix(0, elapsed.Load()) }

	for i, c := range []struct {
		status int32
		want   string
	}{
		{503, "HTTP 503"}, {401, "refused the credentials"}, {403, "refused the credentials"}, {404, "check SCHEMA_REGISTRY_URL"},
		{200, "not a schema registry's"}, {202, "not a schema registry's"}, {206, "16 MiB"},
	} {
		status.Store(c.status)
		for range 3 {
			if _, err := client.Schema(first); err == nil || errors.Is(err, format.ErrNoSchema) || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("HTTP %d gives %v, want a retry that says %q", c.status, err, c.want)
			}
		}
		if got := int(requests.Load()); got != i+1 {
			t.Fatalf("%d requests after %d failures", got, i+1)
		}
		elapsed.Add(int64(lastBackOff))
	}
	status.Store(0)
	must(client.Schema(first))
}

func TestSilentRegistryBlocksNobodyAndCostsFewRequests(t *testing.T) {
	release := make(chan struct{})
	c := must(New(Options{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-release
		fixtures.ServeHTTP(w, r)
	}))}))
	for n := range maxEntries + 100 {
		if _, err := c.Schema(format.SchemaID{Number: 1000 + n}); err == nil || !strings.Contains(err.Error(), "not yet answered") {
			t.Errorf("got %v", err)
		}
	}
	if c.fetches != maxFetches || len(c.entries) != maxEntries {
		t.Errorf("%d fetches and %d entries", c.fetches, len(c.entries))
	}
	try := func() error { _, err := c.Schema(first); return err }
	if err := c.Await(t.Context(), time.Millisecond, try); err == nil || !strings.Contains(err.Error(), "not yet answered") {
		t.Errorf("out of patience: got %v", err)
	}
	close(release)
	if err := c.Await(t.Context(), time.Minute, try); err != nil {
		t.Error(err)
	}
}

func TestAwaitGoesOnAfterAFailure(t *testing.T) {
	var requests atomic.Int32
	c := patient(Options{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			http.Error(w, "no", http.StatusServiceUnavailable)
			return
		}
		fixtures.ServeHTTP(w, r)
	}))}).Client
	for id, want := range map[int]error{1: nil, 999: format.ErrNoSchema} {
		err := c.Await(t.Context(), time.Minute, func() error { _, err := c.Schema(format.SchemaID{Number: id}); return err })
		if !errors.Is(err, want) {
			t.Errorf("schema %d: got %v, want %v", id, err, want)
		}
	}
	if err := (*Client)(nil).Await(t.Context(), time.Minute, func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("without a registry: got %v", err)
	}
}

func TestSubjects(t *testing.T) {
	c := patient(Options{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNotFound
		answer := `{"error_code":40403}`
		switch r.URL.RequestURI() {
		case "/schemas/ids/1":
			status = http.StatusOK
			answer = `{"schema":"default"}`
		case "/schemas/ids/1?subject=eu-value":
			status = http.StatusOK
			answer = `{"schema":"eu","subject":":.eu:eu-value","references":[{"name":"R","subject":"part","version":3}]}`
		case "/subjects/:.eu:part/versions/3?deleted=true":
			status = http.StatusOK
			answer = `{"schema":" with its part"}`
		case "/subjects/eu-key/versions/latest":
			status = http.StatusOK
			answer = `{"schema":"key"}`
		case "/schemas/ids/1?subject=secret-value", "/subjects/secret-key/versions/latest":
			status = http.StatusForbidden
			answer = `{"error_code":40301}`
		case "/subjects/busy-key/versions/latest":
			status = http.StatusServiceUnavailable
			answer = ""
		}
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	}))})
	for id, want := range map[format.SchemaID]string{
		{Number: 1, Subject: "eu-value"}:      "eu with its part",
		{Number: 1, Subject: "other-value"}:   "default",
		{Number: 1, Subject: "secret-value"}:  "default",
		{Number: 2, Subject: "eu-value"}:      "no such schema",
		{Subject: "eu-key", Latest: true}:     "key",
		{Subject: "other-key", Latest: true}:  "no such schema",
		{Subject: "secret-key", Latest: true}: "no such schema",
		{Subject: "busy-key", Latest: true}:   "HTTP 503",
	} {
		schema, err := c.Schema(id)
		got := schema.Text
		for _, imported := range schema.Imports {
			got += imported.Text
		}
		if got != want && (err == nil || !strings.HasSuffix(err.Error(), want)) {
			t.Errorf("%#v: got %q and %v, want %q", id, got, err, want)
		}
	}
}

func TestCredentials(t *testing.T) {
	var seen atomic.Value
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Authorization") + r.Header.Get("target-sr-cluster") + r.Header.Get("Confluent-Identity-Pool-Id"))
		fixtures.ServeHTTP(w, r)
	}))
	secret := "old"
	read := func() (string, error) { return secret, nil }
	for want, o := range map[string]Options{
		"":                       {URL: strings.TrimPrefix(url, "http://") + "/"},
		"Bearer new":             {URL: url, Token: read},
		"Bearer newlsrc-1pool-2": {URL: url, Token: read, LogicalCluster: "lsrc-1", IdentityPool: "pool-2"},
		"Basic bWU6bmV3":         {URL: url, Username: "me", Password: read},
		"Basic bWU6cEA=":         {URL: strings.Replace(url, "://", "://me:p%40@", 1)},
	} {
		secret = "old"
		c := patient(o)
		must(0, c.Ping(t.Context()))
		secret = "new"
		must(c.Schema(first))
		if seen.Load() != want {
			t.Errorf("got %q, want %q", seen.Load(), want)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	url := serve(t, http.NotFoundHandler())
	_, fetching := patient(Options{URL: strings.Replace(url, "://", "://me:hunter2@", 1)}).Schema(first)
	_, parsing := New(Options{URL: "http://me:hunter2@127.0.0.1:port"})
	for _, err := range []error{fetching, parsing} {
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTLSAndASecondAddress(t *testing.T) {
	server := httptest.NewUnstartedServer(fixtures)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if _, err := patient(Options{URL: server.URL}).Schema(first); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gives %v", err)
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(server.Certificate())
	broken := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	if _, err := patient(Options{URL: broken + ", " + server.URL, TLS: trust}).Schema(first); err != nil {
		t.Error(err)
	}
}
