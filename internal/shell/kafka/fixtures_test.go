package kafka_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

type env = kafkatest.Env

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func merge(envs ...env) env {
	all := env{}
	for _, e := range envs {
		maps.Copy(all, e)
	}
	return all
}

// connect goes through the settings, as a user does.
func connect(t *testing.T, settings env) *kgo.Client {
	t.Helper()
	environ := []string{config.Prefix + "INPUT_TOPIC=unused"}
	for name, value := range settings {
		environ = append(environ, config.Prefix+name+"="+value)
	}
	cfg, err := config.Load(environ, true)
	if err != nil {
		t.Fatal(err)
	}
	client := must(cfg.Kafka.Client())
	t.Cleanup(client.Close)
	return client
}

func ping(t *testing.T, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	return kafka.FirstContact(client.Ping(ctx))
}

// expect looks for a phrase in the explanation of err. No phrase means no error.
func expect(t *testing.T, err error, phrase string, permanent bool) {
	t.Helper()
	sentence, isPermanent := kafka.Explain(err)
	if (err == nil) != (phrase == "") || !strings.Contains(sentence, phrase) || isPermanent != permanent {
		t.Errorf("got %q (permanent: %v) from %v\nwant %q (permanent: %v)", sentence, isPermanent, err, phrase, permanent)
	}
	if strings.Contains(sentence, "hunter") {
		t.Errorf("%q shows a secret", sentence)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	// A rename is how Kubernetes rotates a file: no reader sees half of it.
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return path
}

func file(t *testing.T, content string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "file"), content)
}

// An identity is a certificate for 127.0.0.1 with its key.
type identity struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

// issue signs with an authority, or makes one if that is nil.
func issue(name string, authority *identity) *identity {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: authority == nil, BasicConstraintsValid: true,
	}
	id := &identity{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if authority == nil {
		authority = &identity{cert: template, key: id.key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, authority.cert, id.key.Public(), authority.key))
	id.cert = must(x509.ParseCertificate(der))
	id.certPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	id.keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.key))}))
	return id
}

// A tokenServer grants signed tokens to the client "app" with the secret "hunter2".
type tokenServer struct {
	*httptest.Server
	key    *rsa.PrivateKey
	caFile string
	grants atomic.Int32
}

var base64URL = base64.RawURLEncoding.EncodeToString

func startTokenServer(t *testing.T) *tokenServer {
	s := &tokenServer{key: must(rsa.GenerateKey(rand.Reader, 2048))}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch id, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/failing":
			w.WriteHeader(http.StatusServiceUnavailable)
		case id != "app" || secret != "hunter2" || r.PostFormValue("grant_type") != "client_credentials":
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprint(w, `{"error":"invalid_client","error_description":"hunter3 is wrong"}`)
		default:
			s.grants.Add(1)
			_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, s.token(r.PostFormValue("audience")))
		}
	}))
	t.Cleanup(s.Close)
	s.caFile = file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	return s
}

func (s *tokenServer) settings() env {
	return env{"SASL_MECHANISM": "oauthbearer", "SASL_OAUTH_TOKEN_URL": s.URL, "SASL_OAUTH_CA_FILE": s.caFile,
		"SASL_OAUTH_CLIENT_ID": "app", "SASL_OAUTH_CLIENT_SECRET": "hunter2", "SASL_OAUTH_AUDIENCE": "kafka"}
}

func (s *tokenServer) token(audience string) string {
	now := time.Now().Unix()
	signed := base64URL([]byte(`{"alg":"RS256","kid":"1"}`)) + "." +
		base64URL(fmt.Appendf(nil, `{"iss":"test","sub":"app","aud":%q,"iat":%d,"exp":%d}`, audience, now, now+3600))
	digest := sha256.Sum256([]byte(signed))
	return signed + "." + base64URL(must(rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, digest[:])))
}

func (s *tokenServer) jwks() string {
	return fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, base64URL(s.key.N.Bytes()))
}
