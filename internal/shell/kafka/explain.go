package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/sink"
)

// explained is an error that already names its cause and the way out.
type explained struct {
	sentence  string
	permanent bool
	cause     error
}

func (e *explained) Error() string { return e.sentence }
func (e *explained) Unwrap() error { return e.cause }

func permanentf(format string, args ...any) error {
	return &explained{sentence: fmt.Sprintf(format, args...), permanent: true}
}

// Explained wraps err so that it reads as Explain's sentence.
func Explained(err error) error {
	if err == nil {
		return nil
	}
	sentence, permanent := Explain(err)
	return &explained{sentence: sentence, permanent: permanent, cause: err}
}

const seeACLs = "`tidemark check` prints the ACLs to grant"

// refusals are the broker's answers that no retry changes.
var refusals = []struct {
	code     *kerr.Error
	sentence string
}{
	{kerr.UnsupportedSaslMechanism, "the listener does not offer this SASL mechanism: set TIDEMARK_SASL_MECHANISM to one that it does"},
	{kerr.IllegalSaslState, "the listener does not use SASL: unset TIDEMARK_SASL_MECHANISM, or name the SASL port in TIDEMARK_BROKERS"},
	{kerr.TopicAuthorizationFailed, "an ACL on a topic is missing: " + seeACLs},
	{kerr.GroupAuthorizationFailed, "an ACL on the groups prefixed by TIDEMARK_APP_ID is missing: " + seeACLs},
	{kerr.TransactionalIDAuthorizationFailed, "an ACL on the transactional ids prefixed by TIDEMARK_APP_ID is missing: " + seeACLs},
	{kerr.ClusterAuthorizationFailed, "an ACL on the cluster is missing (brokers before 2.8 want IdempotentWrite): " + seeACLs},
	{kerr.InvalidSessionTimeout, "the brokers refuse this TIDEMARK_REPLICA_TIMEOUT: keep it between their group.min.session.timeout.ms (6s by default) and group.max.session.timeout.ms"},
	{kerr.UnsupportedCompressionType, "the brokers refuse this codec: choose another TIDEMARK_COMPRESSION"},
}

// Explain turns an error from a client into one sentence that names the cause
// and the way out. It is permanent when waiting will not help. An error that
// Explain does not know keeps its own text and is not permanent.
func Explain(err error) (sentence string, permanent bool) {
	if err == nil {
		return "", false
	}
	if known, ok := errors.AsType[*explained](err); ok {
		return known.sentence, known.permanent
	}
	for _, refusal := range refusals {
		if errors.Is(err, refusal.code) {
			// What the caller put before the code names the topic or the step.
			doing, _, _ := strings.Cut(err.Error(), refusal.code.Message)
			return doing + refusal.sentence, true
		}
	}
	switch {
	case rejectedLogin(err):
		return "Kafka rejected the credentials: check TIDEMARK_SASL_USERNAME and TIDEMARK_SASL_PASSWORD (or the token or role), " +
			"and that they are for this TIDEMARK_SASL_MECHANISM", false
	case errors.Is(err, sink.ErrThrottled):
		return "Kafka throttled this client for so long that a transaction ran out of time: " +
			"raise the quota (producer_byte_rate) of its user or TIDEMARK_CLIENT_ID", false
	}
	if sentence := explainTLS(err); sentence != "" {
		return sentence, true
	}
	return explainNetwork(err), false
}

var errTokenRefused = errors.New("the token server refused the client")

// rejectedLogin reports a failure that is permanent only if it lasts: a secret
// may be amid its rotation, and a broker that cannot verify one just now says
// the same as to a wrong one, unless it says that it is busy.
func rejectedLogin(err error) bool {
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return !strings.Contains(err.Error(), "Too many connects") && !strings.Contains(err.Error(), "Internal error")
	}
	return errors.Is(err, errTokenRefused)
}

func explainTLS(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the broker's certificate is signed by an unknown authority: set TIDEMARK_TLS_CA_FILE to that authority's certificate"
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("the broker's certificate is for another name (%v): use that name in TIDEMARK_BROKERS, or set TIDEMARK_TLS_SERVER_NAME", mismatch)
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the broker's certificate is not valid (%v): renew it, or check this host's clock and TIDEMARK_TLS_CA_FILE", invalid.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the listener does not speak TLS: set TIDEMARK_TLS=false, or name the TLS port in TIDEMARK_BROKERS"
	}
	// Neither crypto/tls nor the client has a type for a peer's alert.
	switch text := err.Error(); {
	case strings.Contains(text, "remote error: tls:"):
		_, alert, _ := strings.Cut(text, "remote error: tls: ")
		return fmt.Sprintf("the broker refused the TLS session (%s): set TIDEMARK_TLS_CERT_FILE and TIDEMARK_TLS_KEY_FILE to a client certificate that it trusts", alert)
	case strings.Contains(text, "tls alert record"):
		return "the listener speaks TLS: set TIDEMARK_TLS=true"
	}
	return ""
}

// FirstContact explains the error of a client that has never reached Kafka. Only then does
// a broker that hangs up point to the settings of TLS or SASL, rather than to its own end.
func FirstContact(err error) error {
	if err == nil {
		return nil
	}
	if _, permanent := Explain(err); permanent || suspicion(err) == "" {
		return err
	}
	return &explained{sentence: suspicion(err), cause: err}
}

// suspicion names the setting that would make a broker hang up in this way, or is empty.
func suspicion(err error) string {
	if handshake, ok := errors.AsType[*handshakeError](err); ok {
		return fmt.Sprintf("%s did not complete a TLS handshake: if that listener is plaintext, set TIDEMARK_TLS=false", handshake.address)
	}
	hangUp, ok := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case !ok:
		return ""
	case strings.Contains(hangUp.Error(), "SASL"):
		return "the broker hung up at the first request: if its listener wants a login, set TIDEMARK_SASL_MECHANISM and the credentials"
	}
	return "the broker hung up at once: if its listener wants TLS, set TIDEMARK_TLS=true, and TIDEMARK_TLS_CERT_FILE if it wants a client certificate"
}

// explainNetwork covers what a broker that is still starting, or a proxy before
// it, also looks like.
func explainNetwork(err error) string {
	if suspicion(err) != "" {
		return "a broker hung up before it answered, as one does that is stopping or starting: look at the brokers, and at any proxy before them"
	}
	const addresses = "check TIDEMARK_BROKERS and the brokers' advertised.listeners"
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("Kafka is unreachable, as the host %s does not resolve: %s", lookup.Name, addresses)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return fmt.Sprintf("Kafka is unreachable at %v (%v): %s", dial.Addr, dial.Err, addresses)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("Kafka did not answer in time (%v): a broker may be overloaded, cut off, or throttling this client", err)
	}
	if strings.Contains(err.Error(), "invalid large response size") {
		return fmt.Sprintf("an answer is over the limit of 100 MiB (%v): the port is not Kafka's, or a producer wrote a batch that large", err)
	}
	return err.Error()
}
