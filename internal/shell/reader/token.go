package reader

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// tokenAge is for how long a token that was read is believed. A wrong one has it read at once.
const tokenAge = time.Second

// A token is what reads must show.
type token struct {
	secret kafka.Secret

	mu sync.Mutex
	// digest is compared in place of the token, so that not even its length shows in the time taken.
	digest [sha256.Size]byte
	readAt time.Time
}

// check takes the value of the Authorization header.
func (t *token) check(authorization string, now time.Time) error {
	scheme, shown, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refusal(http.StatusUnauthorized, "the token is missing; send "+rightToken+" in the header Authorization: Bearer TOKEN")
	}
	digest := sha256.Sum256([]byte(strings.TrimSpace(shown)))
	t.mu.Lock()
	defer t.mu.Unlock()
	matches := func() bool { return subtle.ConstantTimeCompare(digest[:], t.digest[:]) == 1 }
	if now.Sub(t.readAt) < tokenAge && matches() {
		return nil
	}
	value, err := t.secret.Read()
	if err != nil {
		return refusal(http.StatusServiceUnavailable, "the file that "+spec.Prefix+"READ_TOKEN_FILE names is empty or cannot be read; put the token back into it")
	}
	t.digest = sha256.Sum256([]byte(strings.TrimSpace(value)))
	t.readAt = now
	if !matches() {
		return refusal(http.StatusUnauthorized, "the token is wrong; send "+rightToken)
	}
	return nil
}

const rightToken = "the one in " + spec.Prefix + "READ_TOKEN or " + spec.Prefix + "READ_TOKEN_FILE"
