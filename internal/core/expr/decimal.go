package expr

import (
	"math"
	"math/bits"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/digitword"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A decimal is coef / 10^scale. Its operations are exact, and report false where
// the result does not fit: arithmetic.go then repeats them in fractions.
type decimal struct {
	coef  int64
	scale int
}

// quotientDigits is the number of significant digits in a quotient that does not end, or more to reach
// the first place. It depends on the value alone, so that 1 / 3 equals 4 / 12.
const quotientDigits = 17

var pow10 = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

func decimalOf(v *field.Value) decimal { return decimal{v.Coef, int(v.Scale)} }

// toNumber makes a number or a numeric string Binary, or if it is too long for that, plain decimal text.
func toNumber(v *field.Value, a *field.Arena) bool {
	if v.Kind != field.Number && v.Kind != field.Text {
		return false
	}
	d, ok := decimalOf(v), v.Binary || v.Enum
	if !ok {
		d, ok = parsePlain(v.Text)
	}
	unit := v.Unit
	if ok {
		v.SetDecimal(d.coef, d.scale)
	} else if n, isNumber := aggregate.ParseNumber(v.Text); isNumber {
		setNumber(v, n, a)
	} else {
		return false
	}
	v.Unit = unit
	return true
}

func setNumber(v *field.Value, n aggregate.Value, a *field.Arena) {
	if coef, scale, ok := n.Decimal(); ok && scale >= 0 {
		d := decimal{coef, scale}.trimmed()
		v.SetDecimal(d.coef, d.scale)
	} else {
		v.Set(field.Number, a.Keep(n.AppendJSON(a.Bytes)))
	}
}

// parsePlain reads up to 19 digits with no sign or exponent, as nearly all numbers are.
func parsePlain(b []byte) (d decimal, ok bool) {
	var n uint64
	i := 0
	if len(b) >= 8 {
		if word := digitword.Of(b); digitword.IsNumber(word) {
			n, i = uint64(digitword.Number(word)), 8
		}
	}
	for ; i < len(b); i++ {
		switch c := b[i]; {
		case c-'0' < 10:
			n = n*10 + uint64(c-'0')
		case c == '.' && d.scale == 0 && i < len(b)-1:
			d.scale = len(b) - 1 - i
		default:
			return d, false
		}
	}
	d.coef = int64(n)
	return d, len(b) > 0 && len(b) <= 19 && d.coef >= 0
}

func (d decimal) trimmed() decimal {
	for d.scale > 0 && d.coef%10 == 0 {
		d = decimal{d.coef / 10, d.scale - 1}
	}
	return d
}

func magnitude(n int64) uint64 { return uint64((n ^ n>>63) - n>>63) }

func signed(n uint64, negative bool) int64 {
	if negative {
		return -int64(n)
	}
	return int64(n)
}

func product(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(magnitude(a), magnitude(b))
	return signed(lo, (a < 0) != (b < 0)), hi == 0 && lo <= math.MaxInt64
}

// aligned gives two decimals the same scale.
func aligned(a, b decimal) (x, y int64, scale int, ok bool) {
	if a.scale > b.scale {
		y, x, scale, ok = aligned(b, a)
		return x, y, scale, ok
	}
	if b.scale-a.scale > 18 {
		return 0, 0, 0, false
	}
	x, ok = product(a.coef, int64(pow10[b.scale-a.scale]))
	return x, b.coef, b.scale, ok
}

func (d decimal) plus(b decimal) (decimal, bool) {
	x, y, scale, ok := aligned(d, b)
	return decimal{x + y, scale}, ok && (x+y > x) == (y > 0)
}

func (d decimal) minus(b decimal) (decimal, bool) {
	x, y, scale, ok := aligned(d, b)
	return decimal{x - y, scale}, ok && (x-y < x) == (y > 0)
}

func (d decimal) times(b decimal) (decimal, bool) {
	scale := d.scale + b.scale
	coef, ok := product(d.coef, b.coef)
	// The zeros of a factor such as 100 only move the point.
	for !ok && scale > 0 && (d.coef%10 == 0 || b.coef%10 == 0) {
		scale--
		if d.coef%10 == 0 {
			d.coef /= 10
		} else {
			b.coef /= 10
		}
		coef, ok = product(d.coef, b.coef)
	}
	return decimal{coef, scale}, ok && scale <= aggregate.MaxPlaces
}

func (d decimal) modulo(b decimal) (decimal, bool) {
	x, y, scale, ok := aligned(d, b)
	if !ok {
		return d, false
	}
	return decimal{x % y, scale}, true
}

func digits(n uint64) int {
	count := bits.Len64(n) * 1233 >> 12 // 1233 / 4096 is about log10(2).
	if n >= pow10[count] {
		count++
	}
	return count
}

func (d decimal) over(b decimal) (decimal, bool) {
	x, y := magnitude(d.coef), magnitude(b.coef)
	if x == 0 {
		return decimal{}, true
	}
	wanted := quotientDigits + digits(y) - digits(x)
	if x*pow10[19-digits(x)] >= y*pow10[19-digits(y)] {
		wanted--
	}
	shift := max(wanted, 0)
	first := min(shift, 19-digits(x))
	hi, lo := bits.Mul64(x*pow10[first], pow10[shift-first])
	q, rest := bits.Div64(hi, lo, y)
	scale := d.scale - b.scale + shift
	if rest != 0 {
		odd := y >> bits.TrailingZeros64(y)
		for odd%5 == 0 {
			odd /= 5
		}
		if ends := x%odd == 0; ends || scale < 1 || wanted < 0 {
			return d, false
		}
		if roundsUp(q%10, rest >= y-rest) {
			q++
		}
	}
	if scale < 0 || scale > aggregate.MaxPlaces || q > math.MaxInt64 {
		return d, false
	}
	return decimal{signed(q, (d.coef < 0) != (b.coef < 0)), scale}.trimmed(), true
}

// roundsUp rounds a quotient that does not end to the nearest, but never to a last
// digit of 0 or 5. So floor, ceil and round of it are those of the true quotient.
func roundsUp(lastDigit uint64, nearerUp bool) bool {
	return lastDigit%5 == 0 || (nearerUp && lastDigit%5 != 4)
}

// A direction says whether to add one to a magnitude that was cut off.
type direction func(negative, half bool) bool

func down(negative, _ bool) bool { return negative }
func up(negative, _ bool) bool   { return !negative }
func nearest(_, half bool) bool  { return half }

func (d decimal) rounded(places int, away direction) (decimal, bool) {
	if places >= d.scale {
		return d, true
	}
	if places < 0 || d.scale-places > 18 {
		return d, false
	}
	unit := pow10[d.scale-places]
	q := magnitude(d.coef) / unit
	rest := magnitude(d.coef) % unit
	if rest != 0 && away(d.coef < 0, rest >= unit-rest) {
		q++
	}
	return decimal{signed(q, d.coef < 0), places}, true
}
