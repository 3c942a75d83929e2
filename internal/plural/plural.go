// Package plural makes the words of a message agree with its number.
package plural

import "fmt"

type integer interface{ ~int | ~int32 | ~int64 }

// Of returns a number with a regular noun, as in "1 record" and "2 records".
func Of[N integer](n N, noun string) string { return Either(n, noun, noun+"s") }

// Either returns a number with the words that follow it, as in "1 event is" and "2 events are".
func Either[N integer](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
