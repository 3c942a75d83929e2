package monitor

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// stalledClient takes no byte until it is cut off or let go.
type stalledClient struct {
	httptest.ResponseRecorder
	cut  chan struct{}
	once sync.Once
}

func (c *stalledClient) Write([]byte) (int, error) {
	<-c.cut
	return 0, io.ErrClosedPipe
}

func (c *stalledClient) SetWriteDeadline(time.Time) error {
	c.cutOff()
	return nil
}

func (c *stalledClient) cutOff() { c.once.Do(func() { close(c.cut) }) }

func TestSlowClientsHoldFewAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made, sending atomic.Int64
		s := &sharer{handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, made.Add(1)) })}
		for range 200 {
			client := &stalledClient{cut: make(chan struct{})}
			defer client.cutOff()
			sending.Add(1)
			go func() {
				s.ServeHTTP(client, httptest.NewRequest(http.MethodGet, "/", nil))
				sending.Add(-1)
			}()
			time.Sleep(sharedFor / 10)
		}
		synctest.Wait()
		if made.Load() != 20 || sending.Load() != 10*mostAnswers {
			t.Errorf("200 clients in 20 s had %d answers made, and %d are still served", made.Load(), sending.Load())
		}
		prompt := httptest.NewRecorder()
		s.ServeHTTP(prompt, httptest.NewRequest(http.MethodGet, "/", nil))
		if got := prompt.Body.String(); got != "21" {
			t.Errorf("a prompt client got answer %s, want a fresh one", got)
		}
	})
}

func TestProbesAnswerAmidSlowClients(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = monitorOf(held(2000, 0)).Serve(t.Context(), listener) }() // the requests below tell if it fails
	var first net.Conn
	for i := range mostConnections + 1 {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i == 0 {
			first = conn
		} else if i%32 == 0 {
			fmt.Fprint(conn, "GET /metrics HTTP/1.1\r\nHost: sidecar\r\n\r\n")
		}
	}
	// That is sooner than the server's own timeout.
	_ = first.SetReadDeadline(time.Now().Add(8 * time.Second))
	if _, err := first.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection was not closed: %v", err)
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, path := range []string{"/healthz", "/readyz", "/status", "/metrics"} {
		response, err := client.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s: %d, %v", path, response.StatusCode, err)
		}
	}
}
