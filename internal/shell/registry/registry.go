// Package registry fetches schemas from a Confluent-compatible registry or Apicurio, or reads
// them from a file.
package registry

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

// Options say how to reach a registry.
type Options struct {
	// URL may list several, with commas, and may hold a user and password.
	URL      string
	Username string
	// Password and Token are called for each request, so that they may rotate.
	// They may be nil, or return "".
	Password, Token func() (string, error)
	// LogicalCluster and IdentityPool go with a token for Confluent Cloud.
	LogicalCluster, IdentityPool string
	// Numbering is what the ids in payloads are, if the registry is Apicurio and the user has said so.
	Numbering format.Numbering
	// TLS is nil for the system's defaults.
	TLS *tls.Config
}

// Client is a format.Registry with a cache. It is safe for concurrent use.
type Client struct {
	api *sr.Client
	// apicurio is nil for any other registry.
	apicurio *apicurio
	now      func() time.Time
	changed  atomic.Pointer[chan struct{}]

	mu                   sync.Mutex
	entries              map[format.SchemaID]*entry
	asked                uint64
	fetches, cachedBytes int
	// absences are the latest times at which a doubted "no such schema" proved true, oldest first.
	absences [doubtsPerMinute]time.Time
}

// New checks the options. It does not connect.
func New(o Options) (*Client, error) {
	var urls []string
	for raw := range strings.SplitSeq(o.URL, ",") {
		if raw = strings.TrimSpace(raw); !strings.Contains(raw, "://") {
			raw = "http://" + raw
		}
		u, err := url.Parse(raw)
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			// The parser's error would quote a password.
			return nil, errors.New("the schema registry's address is not a URL such as https://registry:8081")
		}
		if user := u.User; user != nil && o.Username == "" {
			password, _ := user.Password()
			o.Username, o.Password = user.Username(), func() (string, error) { return password, nil }
		}
		u.User = nil
		urls = append(urls, strings.TrimRight(u.String(), "/"))
	}
	// Fetches are rare, so no connection is kept and there is nothing to close.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: o.TLS, DisableKeepAlives: true}
	client := &http.Client{Transport: bounded{transport}, Timeout: requestTimeout}
	api, err := sr.NewClient(sr.URLs(urls...), sr.UserAgent("tidemark"), sr.PreReq(o.authorize), sr.HTTPClient(client))
	if err != nil {
		return nil, err
	}
	c := &Client{api: api, apicurio: findApicurio(urls, client, o), now: time.Now, entries: map[format.SchemaID]*entry{}}
	c.changed.Store(new(make(chan struct{})))
	return c, nil
}

// bounded limits the size of answers.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, err := b.RoundTripper.RoundTrip(r)
	if err == nil {
		answer.Body = http.MaxBytesReader(nil, answer.Body, maxSchemaBytes)
	}
	return answer, err
}

func (o Options) authorize(r *http.Request) error {
	read := func(secret func() (string, error)) (string, error) {
		if secret == nil {
			return "", nil
		}
		return secret()
	}
	for name, value := range map[string]string{"Target-Sr-Cluster": o.LogicalCluster, "Confluent-Identity-Pool-Id": o.IdentityPool} {
		if value != "" {
			r.Header.Set(name, value)
		}
	}
	if o.Username != "" {
		password, err := read(o.Password)
		r.SetBasicAuth(o.Username, password)
		return err
	}
	token, err := read(o.Token)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

// Ping reports whether the registry answers and takes the credentials.
func (c *Client) Ping(ctx context.Context) error {
	var err error
	if c.apicurio != nil && !c.apicurio.compatible {
		_, err = c.apicurio.get(ctx, "/search/artifacts?limit=1")
	} else {
		_, err = c.api.SupportedTypes(ctx)
	}
	if err != nil {
		return explain(err)
	}
	return nil
}

// IsApicurio reports whether the URL is that of one of Apicurio's APIs.
func (c *Client) IsApicurio() bool { return c.apicurio != nil }

// explain names the cause. It leaves out the answer's body, which may echo the request.
func explain(err error) error {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the schema registry does not answer in time; check SCHEMA_REGISTRY_URL and the network")
	case tooLarge || errors.Is(err, errTooLarge):
		return errTooLarge
	case errors.Is(err, errTwoSchemas):
		return err
	case notJSON || errors.Is(err, errNotRegistry):
		return errNotRegistry
	case !ok:
		return fmt.Errorf("the schema registry cannot be reached: %w", err)
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the schema registry refused the credentials (HTTP %d); check SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD, or SCHEMA_REGISTRY_TOKEN", answer.StatusCode)
	case answer.StatusCode == http.StatusNotFound:
		return fmt.Errorf("the schema registry has nothing at %s; check SCHEMA_REGISTRY_URL, which for Apicurio ends in /apis/registry/v2", answer.URL)
	default:
		return fmt.Errorf("the schema registry answered HTTP %d", answer.StatusCode)
	}
}
