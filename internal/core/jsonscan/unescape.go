package jsonscan

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	escapeCodes  = "\"\\bfnrt/"
	escapedBytes = "\"\\\b\f\n\r\t/"
)

// appendUnescaped appends the meaning of the inside of a valid JSON string. Half
// a surrogate pair becomes U+FFFD, as in encoding/json.
func appendUnescaped(dst, s []byte) []byte {
	for {
		at := bytes.IndexByte(s, '\\')
		if at < 0 {
			return append(dst, s...)
		}
		dst, s = append(dst, s[:at]...), s[at:]
		r := unicodeEscape(s)
		if r < 0 {
			dst = append(dst, escapedBytes[bytes.IndexByte([]byte(escapeCodes), s[1])])
			s = s[2:]
			continue
		}
		s = s[6:]
		if pair := utf16.DecodeRune(r, unicodeEscape(s)); pair != utf8.RuneError {
			r, s = pair, s[6:]
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// unicodeEscape reads a leading \uXXXX, or returns -1.
func unicodeEscape(s []byte) rune {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range s[2:6] {
		switch lower := c | 0x20; {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return r
}

func isDigit(c byte) bool { return c-'0' < 10 }
