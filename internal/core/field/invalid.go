package field

import (
	"errors"
	"fmt"
)

// The values of the tidemark.reason header.
const (
	ReasonDecode   = "decode"
	ReasonTime     = "time"
	ReasonFuture   = "future"
	ReasonKey      = "key"
	ReasonValue    = "value"
	ReasonFilter   = "filter"
	ReasonLookup   = "lookup"
	ReasonTooLarge = "too_large"
)

// Invalid is the error for a record that will never be readable. Any other
// error of a format means "cannot tell now": try the record again later.
type Invalid struct {
	Reason string
	// Setting is the one at fault, without its prefix, if there is one.
	Setting string
	// Message is the sentence for tidemark.error. It may quote the payload.
	Message string
	// Summary says the same without any key or payload, for logs and HTTP.
	Summary string
}

// Error returns the summary, so that logging an Invalid leaks nothing.
func (e *Invalid) Error() string {
	if e.Summary == "" {
		return "invalid record: " + e.Reason
	}
	return e.Summary
}

// AsInvalid returns the *Invalid in err, or nil.
func AsInvalid(err error) *Invalid {
	bad, _ := errors.AsType[*Invalid](err)
	return bad
}

// Invalidf builds an Invalid from words that hold nothing of the record.
func Invalidf(reason, format string, args ...any) *Invalid {
	s := fmt.Sprintf(format, args...)
	return &Invalid{Reason: reason, Message: s, Summary: s}
}

// Blame blames a value. The subject is such as "field x", and the cause continues it.
func Blame(reason, subject string, v *Value, cause string) *Invalid {
	e := Invalidf(reason, "%s %s", subject, cause)
	if v.Present() {
		e.Message = fmt.Sprintf("%s (%s) %s", subject, v.Excerpt(), cause)
	}
	return e
}

// Undecodable keeps a library's error out of the summary: it may quote the payload.
func Undecodable(summary string, cause error) *Invalid {
	return &Invalid{Reason: ReasonDecode, Summary: summary, Message: fmt.Sprintf("%s: %.300s", summary, cause)}
}
