package aggregate

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/digitword"
)

// MaxPlaces is how many decimal places a number keeps. It is enough for every
// float64; digits past it are dropped.
const MaxPlaces = 340

// maxWholeDigits is the length of the greatest float64.
const maxWholeDigits = 309

// ParseNumber reads a decimal number exactly. It takes JSON's numbers, and also
// spaces around them, a plus sign, leading zeros, ".5" and "5.". It refuses
// numbers beyond the range of a float64, and keeps no reference to text.
func ParseNumber(text []byte) (Value, bool) {
	if coef, ok := parseShort(text); ok {
		return Value{head: usual, coef: coef}, true
	}
	i := 0
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		i++
	}
	var n int64
	start := i
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	whole, places := i-start, 0
	if i < len(text) && text[i] == '.' {
		for i++; i < len(text) && text[i]-'0' <= 9; i++ {
			n = n*10 + int64(text[i]-'0')
			places++
		}
	}
	if i < len(text) || whole == 0 || whole+places > 18 {
		return parseUnusual(text)
	}
	if negative {
		n = -n
	}
	if whole <= 18-usualScale && places <= usualScale {
		return Value{head: usual, coef: n * int64(pow10[usualScale-places])}, true
	}
	return Decimal(n, places), true
}

// parseShort reads four to eight digits, of which one may be a point instead, at the usual scale.
// It has no branch on their number, which could not be foreseen.
func parseShort(text []byte) (coef int64, ok bool) {
	const ones = 0x0101010101010101
	n := uint(len(text))
	if n-4 > 4 {
		return 0, false
	}
	// Each byte of the word gets a digit's value. The last is in the highest, and zeros lead.
	head := uint64(binary.LittleEndian.Uint32(text) ^ '0'*0x01010101)
	tail := uint64(binary.LittleEndian.Uint32(text[n-4:]) ^ '0'*0x01010101)
	w := head<<((64-8*n)&63) | tail<<32
	places := 0
	if others := (w | (w + (0x7F-9)*ones)) & (0x80 * ones); others != 0 {
		at := uint(bits.TrailingZeros64(others)) & 56
		if others&(others-1) != 0 || byte(w>>at) != '.'^'0' {
			return 0, false
		}
		before := uint64(1)<<at - 1
		w = w&before<<8 | w&^(before<<8|0xFF)
		places = int(56-at) / 8
	}
	return digitword.Number(w) * int64(pow10[(usualScale-places)&15]), true
}

// ParseTotal is ParseNumber for the result of a sum, which may lie beyond the
// range of a float64. Such a value can be compared and written, but not aggregated.
func ParseTotal(text []byte) (Value, bool) {
	if v, ok := ParseNumber(text); ok {
		return v, true
	}
	whole, rest := cutDigits(bytes.TrimPrefix(text, []byte("-")))
	if len(rest) > 1 && rest[0] == '.' && rest[len(rest)-1] != '0' {
		_, rest = cutDigits(rest[1:])
	}
	if len(whole) == 0 || whole[0] == '0' || len(rest) > 0 {
		return Value{}, false
	}
	return Value{head: formBig, text: string(text)}, true
}

func parseUnusual(text []byte) (Value, bool) {
	negative, text := cutSign(bytes.TrimSpace(text))
	whole, text := cutDigits(text)
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	exponent, ok := parseExponent(text)
	if !ok || len(whole)+len(fraction) == 0 {
		return Value{}, false
	}

	var buf [48]byte
	digits := bytes.TrimLeft(append(append(buf[:0], whole...), fraction...), "0")
	point := int64(len(digits)-len(fraction)) + exponent // the count of digits before the point
	digits = digits[:min(int64(len(digits)), max(0, point+MaxPlaces))]
	digits = bytes.TrimRight(digits, "0")
	switch {
	case len(digits) == 0:
		return Value{head: usual}, true
	case point > maxWholeDigits:
		return Value{}, false
	}
	for len(digits) < int(point) {
		digits = append(digits, '0')
	}
	return fromDigits(negative, digits, len(digits)-int(point))
}

// fromDigits takes digits with no leading zero and no needless trailing one.
func fromDigits(negative bool, digits []byte, scale int) (Value, bool) {
	if len(digits) <= 19 {
		var n uint64
		for _, d := range digits {
			n = n*10 + uint64(d-'0')
		}
		switch {
		case negative && n <= 1<<63:
			return Decimal(int64(-n), scale), true
		case n <= math.MaxInt64:
			return Decimal(int64(n), scale), true
		}
	}
	var buf [64]byte
	plain := buf[:0]
	if negative {
		plain = append(plain, '-')
	}
	text := string(placePoint(append(plain, digits...), len(plain), scale))
	if len(digits)-scale == maxWholeDigits {
		if _, err := strconv.ParseFloat(text, 64); err != nil {
			return Value{}, false
		}
	}
	return Value{head: formBig, text: text}, true
}

// parseExponent reads what follows a number's digits: nothing, or an exponent.
func parseExponent(text []byte) (exponent int64, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for _, d := range digits {
		exponent = min(exponent*10+int64(d-'0'), 1<<40)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, (text[0] == 'e' || text[0] == 'E') && len(digits) > 0 && len(rest) == 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// appendDecimal appends coef / 10^scale with no exponent and no needless zero.
func appendDecimal(dst []byte, coef int64, scale int) []byte {
	if coef < 0 {
		dst = append(dst, '-')
	}
	n := magnitude(coef)
	if scale != usualScale {
		return placePoint(strconv.AppendUint(dst, n, 10), len(dst), scale)
	}
	dst = strconv.AppendUint(dst, n/1e9, 10)
	fraction := n % 1e9
	if fraction != 0 {
		dst = append(dst, '.')
	}
	for ; fraction != 0; fraction = fraction % 1e8 * 10 {
		dst = append(dst, '0'+byte(fraction/1e8))
	}
	return dst
}

// placePoint divides the digits at b[start:] by 10^scale.
func placePoint(b []byte, start, scale int) []byte {
	if b[start] == '0' {
		return b
	}
	for scale > 0 && b[len(b)-1] == '0' {
		b, scale = b[:len(b)-1], scale-1
	}
	if scale == 0 {
		return b
	}
	if missing := scale + 1 - (len(b) - start); missing > 0 {
		b = insert(b, start, '0', missing)
	}
	return insert(b, len(b)-scale, '.', 1)
}

// insert puts n copies of c before b[at].
func insert(b []byte, at int, c byte, n int) []byte {
	for range n {
		b = append(b, 0)
	}
	copy(b[at+n:], b[at:])
	for i := range n {
		b[at+i] = c
	}
	return b
}

// appendFloat writes a finite f as JavaScript and encoding/json do.
func appendFloat(dst []byte, f float64) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
