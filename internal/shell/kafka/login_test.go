package kafka_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

func fake(t *testing.T, opts ...kfake.Opt) (*kfake.Cluster, env) {
	cluster := must(kfake.NewCluster(append(opts, kfake.NumBrokers(1))...))
	t.Cleanup(cluster.Close)
	return cluster, env{"BROKERS": cluster.ListenAddrs()[0]}
}

func TestTLSAndPasswordFilesRotate(t *testing.T) {
	authority := issue("authority", nil)
	broker := issue("broker", authority)
	pair := must(tls.X509KeyPair([]byte(broker.certPEM), []byte(broker.keyPEM)))
	_, brokers := fake(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "app", "hunter2"))
	caFile := file(t, issue("other", nil).certPEM)
	passwordFile := file(t, "hunter1")
	client := connect(t, merge(brokers, login("scram-sha-512", ""), env{"TLS_CA_FILE": caFile, "SASL_PASSWORD_FILE": passwordFile}))

	expect(t, ping(t, client), "unknown authority", true)
	write(t, caFile, "\ufeff"+strings.ReplaceAll(authority.certPEM, "\n", "\r\n"))
	write(t, passwordFile, "")
	expect(t, ping(t, client), "a SASL secret cannot be read", false)
	write(t, passwordFile, "\ufeffhunter2\r\n")
	expect(t, ping(t, client), "", false)
}

func TestUnreachable(t *testing.T) {
	address := kafkatest.FreeAddress(t)
	expect(t, ping(t, connect(t, env{"BROKERS": address})), "Kafka is unreachable at "+address, false)
}

// standIn is a broker that leaves the verdict on any login to accept.
func standIn(t *testing.T, accept func(message []byte) bool) env {
	cluster, brokers := fake(t)
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return request.ResponseKind(), nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		message := request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if !accept(message) {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		} else if json.Valid(message) { // Only MSK speaks JSON, and it answers.
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
		}
		return response, nil, true
	})
	return brokers
}

func TestOnlyALoginThatKeepsFailingEndsTheWait(t *testing.T) {
	t.Parallel()
	var logins atomic.Int32
	passing := connect(t, merge(login("plain", "hunter2"), standIn(t, func([]byte) bool { return logins.Add(1) > 3 })))
	_, err := kafka.Await(t.Context(), passing, 0)
	expect(t, err, "", false)
	_, err = kafka.Await(t.Context(), connect(t, merge(login("plain", "hunter2"), standIn(t, func([]byte) bool { return false }))), 0)
	expect(t, err, "rejected the credentials", true)
}

func TestATimeoutIsNotBlamedOnAddresses(t *testing.T) {
	for _, err := range []error{context.DeadlineExceeded, errors.Join(sink.ErrThrottled, context.DeadlineExceeded)} {
		if sentence, permanent := kafka.Explain(err); permanent || !strings.Contains(sentence, "throttl") || strings.Contains(sentence, "listeners") {
			t.Errorf("%v: %q", err, sentence)
		}
	}
}

func TestTokenServer(t *testing.T) {
	tokens := startTokenServer(t)
	var logins atomic.Int32
	// Refusing the first login forces a second one.
	settings := merge(tokens.settings(), standIn(t, func([]byte) bool { return logins.Add(1) > 1 }))
	client := connect(t, settings)
	expect(t, ping(t, client), "rejected the credentials", false)
	expect(t, ping(t, client), "", false)
	if grants := tokens.grants.Load(); grants != 1 {
		t.Errorf("two logins fetched %d tokens", grants)
	}

	expect(t, ping(t, connect(t, merge(settings, env{"SASL_OAUTH_CLIENT_SECRET": "hunter3"}))), `refused the client (HTTP 401 "invalid_client")`, false)
	expect(t, ping(t, connect(t, merge(settings, env{"SASL_OAUTH_TOKEN_URL": tokens.URL + "/failing"}))), "is failing (HTTP 503)", false)
	expect(t, ping(t, connect(t, merge(settings, env{"SASL_OAUTH_TOKEN_URL": "http://" + kafkatest.FreeAddress(t)}))), "no token could be fetched", false)
}

// signedBy checks an MSK login with the AWS SDK's signer, which shares no code
// with the client's.
func signedBy(credentials aws.Credentials, message []byte) bool {
	var fields map[string]string
	if json.Unmarshal(message, &fields) != nil {
		return false
	}
	const hashOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	ctx := context.Background()
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, "https://"+fields["host"]+"/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil))
	at := must(time.Parse("20060102T150405Z", fields["x-amz-date"]))
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, credentials, request, hashOfNothing, "kafka-cluster", "eu-west-1", at)
	return err == nil && strings.HasSuffix(signed, "X-Amz-Signature="+fields["x-amz-signature"])
}

func TestMSKIAM(t *testing.T) {
	// The chain must find nothing of this machine, and ask no metadata service.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	keysFile := file(t, "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", file(t, ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", keysFile)
	t.Setenv("AWS_REGION", "eu-west-1")
	valid := aws.Credentials{AccessKeyID: "id", SecretAccessKey: "hunter2", SessionToken: "session"}
	settings := merge(standIn(t, func(message []byte) bool { return signedBy(valid, message) }), env{"SASL_MECHANISM": "AWS_MSK_IAM", "TLS": "false"})

	t.Run("keys in a file", func(t *testing.T) {
		const profile = "[default]\naws_access_key_id=id\naws_session_token=session\naws_secret_access_key="
		client := connect(t, settings)
		expect(t, ping(t, client), "no AWS credentials were found", false)
		write(t, keysFile, profile+"hunter3")
		expect(t, ping(t, client), "rejected the credentials", false)
		write(t, keysFile, profile+"hunter2")
		expect(t, ping(t, client), "", false)
		write(t, keysFile, "")
	})
	t.Run("web identity", func(t *testing.T) {
		sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.PostFormValue("WebIdentityToken") != "pod" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>id</AccessKeyId>
				<SecretAccessKey>hunter2</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		}))
		defer sts.Close()
		t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
		t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/tidemark")
		t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", file(t, "pod"))
		expect(t, ping(t, connect(t, settings)), "", false)
	})
}
