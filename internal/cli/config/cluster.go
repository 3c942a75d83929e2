package config

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

var hostName = regexp.MustCompile(`^[\pL\d_.-]+$`)

// parseBroker reads host, host:port or a listener such as SSL://host:port.
func parseBroker(s string) (address string, secure bool, err error) {
	if strings.Contains(s, "@") { // The error must not repeat a password.
		return "", false, fmt.Errorf("an address cannot hold credentials; use %sSASL_USERNAME and %[1]sSASL_PASSWORD", Prefix)
	}
	address = s
	if scheme, rest, ok := strings.Cut(s, "://"); ok {
		scheme = strings.ToUpper(scheme)
		address = strings.TrimSuffix(rest, "/")
		secure = strings.HasSuffix(scheme, "SSL") || scheme == "TLS"
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
		port = "9092"
	}
	_, notIP := netip.ParseAddr(host)
	_, notNumber := strconv.Atoi(host)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || notNumber == nil || notIP != nil && !hostName.MatchString(host) {
		return "", false, fmt.Errorf("%q is not a host:port", s)
	}
	return net.JoinHostPort(host, port), secure, nil
}

func (l *loader) loadKafka(needKafka bool) kafka.Options {
	o := kafka.Options{ClientID: l.ClientID, Rack: l.Rack, Compression: kafka.Compression(l.Compression), SASL: l.loadSASL(needKafka), Gate: kafka.NewGate()}
	impliesTLS := o.SASL.Mechanism == kafka.AWSMSKIAM
	for _, broker := range words(l.Brokers) {
		address, secure, err := parseBroker(broker)
		l.check("BROKERS", err)
		o.Brokers = append(o.Brokers, address)
		impliesTLS = impliesTLS || secure
	}
	if needKafka && len(o.Brokers) == 0 {
		l.refuse("BROKERS", "required: a list of host:port, such as localhost:9092")
	}

	details := []string{"TLS_CA_FILE", "TLS_CERT_FILE", "TLS_KEY_FILE", "TLS_SERVER_NAME"}
	if bool(l.TLS) || !l.isSet("TLS") && (impliesTLS || slices.ContainsFunc(details, l.isSet)) {
		o.TLS = l.loadTLS("TLS_", needKafka)
		o.TLS.ServerName = l.TLSServerName
	} else {
		l.ignore("TLS=false", details...)
	}
	return o
}

// loadTLS reads the three files whose variables start with stem.
func (l *loader) loadTLS(stem string, open bool) kafka.TLS {
	t := kafka.TLS{Enabled: true, CAFile: l.given[stem+"CA_FILE"], CertFile: l.given[stem+"CERT_FILE"], KeyFile: l.given[stem+"KEY_FILE"]}
	for _, name := range []string{stem + "CA_FILE", stem + "CERT_FILE", stem + "KEY_FILE"} {
		if strings.Contains(l.given[name], "-----") { // Opening it would put the key in an error.
			l.refuse(name, "takes the path of a PEM file, not its content")
			open = false
		}
	}
	if t.KeyFile != "" && t.CertFile == "" {
		l.refuse(stem+"CERT_FILE", "required with %s%sKEY_FILE", Prefix, stem)
	}
	if open {
		_, err := kafka.TLS{CAFile: t.CAFile}.Config()
		l.check(stem+"CA_FILE", err)
		if _, err = (kafka.TLS{CertFile: t.CertFile, KeyFile: t.KeyFile}).Config(); err != nil {
			l.refuse(stem+"CERT_FILE", "with the key of %s%sKEY_FILE: %v", Prefix, stem, err)
		}
	}
	return t
}

func (l *loader) hasSecret(name string) bool { return l.isSet(name) || l.isSet(name+"_FILE") }

// secret reads a variable or its _FILE twin. It is nil if neither is set.
func (l *loader) secret(name string, open bool) kafka.Secret {
	value := l.given[name]
	file := l.given[name+"_FILE"]
	switch {
	case value != "" && file != "":
		l.refuse(name, "set this or %s%s_FILE, not both", Prefix, name)
	case value != "":
		return kafka.SecretValue(value)
	case file != "":
		secret := kafka.SecretFile(file)
		if open {
			_, err := secret.Read()
			l.check(name+"_FILE", err)
		}
		return secret
	}
	return nil
}

func (l *loader) loadSASL(open bool) kafka.SASL {
	required := func(name string) kafka.Secret {
		if open && !l.hasSecret(name) {
			l.refuse(name, "set it or %[1]s%[2]s_FILE, since %[1]sSASL_MECHANISM=%[3]s needs it", Prefix, name, l.SASLMechanism)
		}
		return l.secret(name, open)
	}
	s := kafka.SASL{Mechanism: kafka.Mechanism(l.SASLMechanism)}
	switch s.Mechanism {
	case kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512:
		s.Username, s.Password = required("SASL_USERNAME"), required("SASL_PASSWORD")
	case kafka.OAuthBearer:
		s.OAuth = kafka.OAuth{Token: l.secret("SASL_OAUTH_TOKEN", open), Extensions: l.oauthExtensions()}
		if l.hasSecret("SASL_OAUTH_TOKEN") {
			l.ignore("SASL_OAUTH_TOKEN", "SASL_OAUTH_TOKEN_URL")
			break
		}
		if open && l.OAuthTokenURL == "" {
			l.refuse("SASL_OAUTH_TOKEN_URL", "this or %sSASL_OAUTH_TOKEN is required with %[1]sSASL_MECHANISM=OAUTHBEARER", Prefix)
		} else if l.OAuthTokenURL != "" {
			s.OAuth.TokenURL = l.tokenURL()
		}
		s.OAuth.ClientID, s.OAuth.ClientSecret = required("SASL_OAUTH_CLIENT_ID"), required("SASL_OAUTH_CLIENT_SECRET")
		s.OAuth.Scopes = words(l.OAuthScope)
		s.OAuth.Audience = l.OAuthAudience
		s.OAuth.CAFile = l.loadTLS("SASL_OAUTH_", open).CAFile
	case kafka.AWSMSKIAM:
	default:
		credentials := []string{"SASL_USERNAME", "SASL_PASSWORD", "SASL_OAUTH_CLIENT_ID", "SASL_OAUTH_TOKEN"}
		if open && !l.isSet("SASL_MECHANISM") && slices.ContainsFunc(credentials, l.hasSecret) {
			l.refuse("SASL_MECHANISM", "required with SASL credentials: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER (or off to ignore them)")
		}
		return kafka.SASL{}
	}
	return s
}

var extensionName = regexp.MustCompile(`^[A-Za-z]+$`) // RFC 7628, section 3.1

func (l *loader) oauthExtensions() map[string]string {
	extensions := map[string]string{}
	for _, item := range expr.SplitList(l.OAuthExtensions) {
		name, value, ok := strings.Cut(item, "=")
		if name = trim(name); !ok || !extensionName.MatchString(name) || name == "auth" {
			l.refuse("SASL_OAUTH_EXTENSIONS", "takes a list of name=value, with names of letters only, and none called auth")
		}
		extensions[name] = unquote(trim(value))
	}
	return extensions
}

// tokenURL's error omits the URL, which may hold a password.
func (l *loader) tokenURL() string {
	parsed, err := url.Parse(l.OAuthTokenURL)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		l.refuse("SASL_OAUTH_TOKEN_URL", "is not a URL such as https://login.example.com/oauth2/token")
	}
	return l.OAuthTokenURL
}
