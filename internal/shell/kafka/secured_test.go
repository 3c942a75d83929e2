package kafka_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// secured is one real broker with an authorizer and a listener of every kind.
type secured struct {
	*kafkatest.Private
	authority *identity
	tokens    *tokenServer
	// These hold the broker and the authority of a listener.
	mutualTLS, saslPlaintext, saslTLS env
}

const reauthentication = 2 * time.Second

func startSecured(t *testing.T) *secured {
	s := &secured{authority: issue("authority", nil), tokens: startTokenServer(t)}
	broker := issue("broker", s.authority)
	caFile := file(t, s.authority.certPEM)
	jwks := "file:" + file(t, s.tokens.jwks())
	t.Setenv("JAVA_TOOL_OPTIONS", "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+jwks)

	const security, onTLS = "org.apache.kafka.common.security.", "listener.name.sasl_ssl."
	const users = security + `plain.PlainLoginModule required user_app="hunter2";`
	options := []string{"--listener", "SSL", "--listener", "SASL_PLAINTEXT", "--listener", "SASL_SSL",
		"--scram", "SCRAM-SHA-256=[name=app,password=hunter2]", "--scram", "SCRAM-SHA-512=[name=app,password=hunter2]"}
	for _, property := range []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS", // the test's own client, on the plaintext listener
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + file(t, broker.keyPEM+broker.certPEM),
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + caFile,
		"listener.name.ssl.ssl.client.auth=required",
		"sasl.enabled.mechanisms=PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config=" + users,
		onTLS + "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		onTLS + "plain.sasl.jaas.config=" + users,
		onTLS + "scram-sha-256.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
		onTLS + "scram-sha-256.connections.max.reauth.ms=" + fmt.Sprint(reauthentication.Milliseconds()),
		onTLS + "scram-sha-512.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
		onTLS + "oauthbearer.sasl.jaas.config=" + security + "oauthbearer.OAuthBearerLoginModule required;",
		onTLS + "oauthbearer.sasl.server.callback.handler.class=" + security + "oauthbearer.OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url=" + jwks, "sasl.oauthbearer.expected.audience=kafka", "sasl.oauthbearer.expected.issuer=test",
	} {
		options = append(options, "--set", property)
	}
	s.Private = kafkatest.StartPrivate(t, options...)
	listener := func(n int) env { return env{"BROKERS": fmt.Sprintf("127.0.0.1:%d", s.Port+2+n)} }
	trust := env{"TLS_CA_FILE": caFile}
	s.mutualTLS = merge(listener(0), trust)
	s.saslPlaintext = listener(1)
	s.saslTLS = merge(listener(2), trust)
	return s
}

func login(mechanism, password string) env {
	return env{"SASL_MECHANISM": mechanism, "SASL_USERNAME": "app", "SASL_PASSWORD": password}
}

func TestSecuredKafka(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("needs real Kafka: set KAFKA_TEST_BROKERS")
	}
	s := startSecured(t)
	t.Run("logins", s.testLogins)
	t.Run("password rotation", s.testPasswordRotation)
	t.Run("certificate rotation", s.testCertificateRotation)
	t.Run("missing ACLs", s.testMissingACLs)
	t.Run("printed ACLs", func(t *testing.T) { s.testPrintedACLs(t, "one", env{}) })
	t.Run("printed ACLs with routing", func(t *testing.T) { s.testPrintedACLs(t, "routed", env{"SHARDS": "2"}) })
	t.Run("printed ACLs with partitioned keys", func(t *testing.T) {
		s.testPrintedACLs(t, "split", env{"SHARDS": "2", "KEYS_ARE_PARTITIONED": "true"})
	})
}

func (s *secured) testLogins(t *testing.T) {
	certificate := func(id *identity) env {
		return env{"TLS_CERT_FILE": file(t, id.certPEM), "TLS_KEY_FILE": file(t, id.keyPEM)}
	}
	plain := login("plain", "hunter2")
	oauth := merge(s.saslTLS, s.tokens.settings())
	for name, test := range map[string]struct {
		settings  env
		phrase    string
		permanent bool
	}{
		"mutual TLS":     {settings: merge(s.mutualTLS, certificate(issue("app", s.authority)))},
		"PLAIN":          {settings: merge(s.saslPlaintext, plain)},
		"PLAIN over TLS": {settings: merge(s.saslTLS, plain)},
		"SCRAM-SHA-256":  {settings: merge(s.saslTLS, login("scram-sha-256", "hunter2"))},
		"SCRAM-SHA-512":  {settings: merge(s.saslTLS, login("scram-sha-512", "hunter2"))},
		"OAUTHBEARER":    {settings: merge(oauth, env{"SASL_OAUTH_EXTENSIONS": "logicalCluster=one"})},
		"ready token":    {settings: merge(s.saslTLS, env{"SASL_MECHANISM": "oauthbearer", "SASL_OAUTH_TOKEN_FILE": file(t, s.tokens.token("kafka")+"\n")})},

		"wrong PLAIN password":  {merge(s.saslTLS, login("plain", "hunter3")), "rejected the credentials", false},
		"wrong SCRAM password":  {merge(s.saslTLS, login("scram-sha-512", "hunter3")), "rejected the credentials", false},
		"wrong audience":        {merge(oauth, env{"SASL_OAUTH_AUDIENCE": "other"}), "rejected the credentials", false},
		"wrong mechanism":       {merge(s.saslPlaintext, login("scram-sha-256", "hunter2")), "does not offer this SASL mechanism", true},
		"no login":              {s.saslPlaintext, "if its listener wants a login", false},
		"login not wanted":      {merge(env{"BROKERS": s.BrokerList()}, plain), "does not use SASL", true},
		"no TLS":                {merge(s.saslTLS, plain, env{"TLS": "false"}), "the listener speaks TLS", true},
		"TLS not wanted":        {env{"BROKERS": s.BrokerList(), "TLS": "true"}, "set TIDEMARK_TLS=false", false},
		"unknown authority":     {merge(s.saslTLS, plain, env{"TLS_CA_FILE": s.tokens.caFile}), "set TIDEMARK_TLS_CA_FILE", true},
		"other server name":     {merge(s.saslTLS, plain, env{"TLS_SERVER_NAME": "other"}), "for another name", true},
		"no client certificate": {s.mutualTLS, "TIDEMARK_TLS_CERT_FILE", true},
		"foreign certificate":   {merge(s.mutualTLS, certificate(issue("app", issue("other", nil)))), "TIDEMARK_TLS_CERT_FILE", true},
	} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, test.settings)
			err := ping(t, client)
			// A broker's reset may overtake its TLS alert, and a run then tries again too.
			for range 10 {
				if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
					err = ping(t, client)
				}
			}
			expect(t, err, test.phrase, test.permanent)
		})
	}
}

// The broker makes a live connection log in again, by then with a new password.
func (s *secured) testPasswordRotation(t *testing.T) {
	passwordFile := file(t, "hunter2\r\n")
	client := connect(t, merge(s.saslTLS, login("scram-sha-256", ""), env{"SASL_PASSWORD_FILE": passwordFile}))
	expect(t, ping(t, client), "", false)

	change := []kadm.UpsertSCRAM{{User: "app", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "hunter4"}}
	if err := must(s.Admin.AlterUserSCRAMs(t.Context(), nil, change)).Error(); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, func() error {
		if sentence, _ := kafka.Explain(ping(t, client)); !strings.Contains(sentence, "rejected the credentials") {
			return fmt.Errorf("the old password gives %q", sentence)
		}
		return nil
	})
	write(t, passwordFile, "hunter4\n")
	expect(t, ping(t, client), "", false)
}

func (s *secured) testCertificateRotation(t *testing.T) {
	old := issue("app", issue("old authority", nil))
	fresh := issue("app", s.authority)
	pairFile := file(t, old.certPEM+old.keyPEM)
	caFile := file(t, old.certPEM)
	client := connect(t, merge(s.mutualTLS, env{"TLS_CERT_FILE": pairFile, "TLS_CA_FILE": caFile}))
	expect(t, ping(t, client), "unknown authority", true)
	write(t, caFile, s.authority.certPEM)
	write(t, pairFile, fresh.certPEM+fresh.keyPEM)
	expect(t, ping(t, client), "", false)
}

// job makes an input of 100 events in two windows, a late one and an invalid
// one, and returns the settings of a job on it.
func (s *secured) job(name string) env {
	s.CreateTopic(name, 2)
	var records []*kgo.Record
	add := func(partition int, value string) {
		records = append(records, &kgo.Record{Topic: name, Partition: int32(partition), Key: fmt.Append(nil, partition), Value: []byte(value)})
	}
	for i := range 100 {
		add(i%2, fmt.Sprintf(`{"ts":%d}`, 1_700_000_040+i))
	}
	add(0, `{"ts":1700000000}`)
	add(1, "not json")
	s.Produce(records...)
	return merge(s.saslTLS, login("scram-sha-512", "hunter2"), env{"INPUT_TOPIC": name, "TIME_FIELD": "ts", "LATE_SCOPE": "partition", "STOP_AT": "end"})
}

var aclOption = regexp.MustCompile(`--(operation|topic|group|transactional-id|allow-principal) (\S+)`)

// grant does what the kafka-acls.sh commands in a text would.
func (s *secured) grant(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "kafka-acls.sh --add") {
			continue
		}
		acls := kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral)
		if strings.Contains(line, "--resource-pattern-type prefixed") {
			acls.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		values := map[string][]string{}
		for _, option := range aclOption.FindAllStringSubmatch(line, -1) {
			values[option[1]] = append(values[option[1]], option[2])
		}
		var operations []kadm.ACLOperation
		for _, name := range values["operation"] {
			operations = append(operations, must(kmsg.ParseACLOperation(name)))
		}
		acls.Allow(values["allow-principal"]...).Operations(operations...).
			MaybeTopics(values["topic"]...).MaybeGroups(values["group"]...).MaybeTransactionalIDs(values["transactional-id"]...)
		created := must(s.Admin.CreateACLs(t.Context(), acls))
		// The controller answers before the broker has the ACLs.
		kafkatest.Eventually(t, func() error {
			known := 0
			for _, result := range must(s.Admin.DescribeACLs(t.Context(), acls.AllowHosts())) {
				known += len(result.Described)
			}
			if known < len(created) {
				return fmt.Errorf("the broker has %d of %d ACLs", known, len(created))
			}
			return nil
		})
	}
}

func command(t *testing.T, settings env, exit int, args ...string) *kafkatest.Process {
	t.Helper()
	p := kafkatest.Run(t, settings, args...)
	if code := p.Wait(); code != exit || strings.Contains(p.Stdout()+p.Log(), "hunter") {
		t.Fatalf("tidemark %v: exit %d, want %d and no secret, after:\n%s", args, code, exit, p.Stdout())
	}
	return p
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func (s *secured) testMissingACLs(t *testing.T) {
	job := s.job("denied")
	contains(t, command(t, merge(job, env{"SASL_PASSWORD": "hunter3"}), 1, "run").Log(), "rejected the credentials")
	contains(t, command(t, job, 1, "run").Log(), "topic denied: an ACL on a topic is missing")

	s.CreateTopic("denied.results", 1)
	s.grant(t, "kafka-acls.sh --add --allow-principal User:app --operation Describe --topic denied --resource-pattern-type prefixed")
	contains(t, command(t, job, 1, "check").Stdout(),
		"missing: Read, DescribeConfigs on the topic denied\n", "missing: Write, DescribeConfigs on the topic denied.results",
		"creating topic denied.late: an ACL on a topic is missing",
		"missing: Read on the group tidemark.denied.results.replicas", "missing: Write on the transactional ids")
}

func (s *secured) testPrintedACLs(t *testing.T, name string, settings env) {
	job := merge(s.job(name), settings)
	forRun, forReset, _ := strings.Cut(command(t, job, 1, "check").Stdout(), "`tidemark reset` needs")
	s.grant(t, forRun)
	command(t, job, 0, "check")
	if log := command(t, job, 0, "run").Log(); strings.Contains(log, "ACL") || strings.Contains(log, "AUTHORIZATION") {
		t.Errorf("the run was denied something:\n%s", log)
	}
	for suffix, want := range map[string]int{".results": 4, ".late": 1, ".invalid": 1} {
		if got := len(s.ReadCommitted(name + suffix)); got != want {
			t.Errorf("%s%s has %d records, want %d", name, suffix, got, want)
		}
	}
	command(t, job, 0, "check")
	s.grant(t, forReset)
	command(t, job, 0, "reset", "--yes")
}
