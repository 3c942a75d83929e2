package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
	"sync"
)

// A total is an exact sum: a coefficient over 10^scale, where the scale is the
// greatest among its terms. The coefficient lies in the cell while it fits 128
// bits with room to spare, and in a slot after that.

// wide is a 128-bit integer in two's complement.
type wide struct{ lo, hi uint64 }

func widen(n int64) wide { return wide{uint64(n), uint64(n >> 63)} }

func (w wide) negative() bool { return int64(w.hi) < 0 }

func (w wide) negated() wide {
	lo, borrowed := bits.Sub64(0, w.lo, 0)
	return wide{lo, -w.hi - borrowed}
}

func (w wide) narrow() (n int64, ok bool) { return int64(w.lo), w == widen(int64(w.lo)) }

// isRoomy reports whether a high word belongs to a number within 2^125. The sum
// of two such can take 2^63 more int64 terms before it overflows.
func isRoomy(hi uint64) bool { return hi+1<<61 < 1<<62 }

// shifted returns w * 10^places, if that is roomy.
func (w wide) shifted(places int) (wide, bool) {
	for ; places > 0; places -= 18 {
		factor := pow10[min(places, 18)]
		if hi, lo := bits.Mul64(magnitude(int64(w.hi))+1, factor); hi != 0 || lo >= 1<<61 {
			return wide{}, false
		}
		carry, lo := bits.Mul64(w.lo, factor)
		w = wide{lo, w.hi*factor + carry}
	}
	return w, isRoomy(w.hi)
}

// bytes returns the magnitude of w, big-endian.
func (w wide) bytes() (b [16]byte) {
	if w.negative() {
		w = w.negated()
	}
	binary.BigEndian.PutUint64(b[:], w.hi)
	binary.BigEndian.PutUint64(b[8:], w.lo)
	return b
}

func (w wide) into(z *big.Int) *big.Int {
	b := w.bytes()
	z.SetBytes(b[:])
	if w.negative() {
		z.Neg(z)
	}
	return z
}

// scratch is working memory, pooled because tables are many and small.
type scratch struct {
	a, b, c, d big.Int
	words      []uint64
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func getScratch() *scratch { return scratches.Get().(*scratch) }

// maxScale is the scale of the square of the finest number.
const maxScale = 2 * MaxPlaces

var bigPow10 = sync.OnceValue(func() []big.Int {
	powers := make([]big.Int, maxScale+1)
	powers[0].SetInt64(1)
	for i := range maxScale {
		powers[i+1].Mul(&powers[i], big.NewInt(10))
	}
	return powers
})

// shift sets z to x * 10^places.
func shift(z, x *big.Int, places int) *big.Int { return z.Mul(x, &bigPow10()[places]) }

// bigCoef returns a number of formBig as a coefficient and a scale.
func (v Value) bigCoef() (*big.Int, int) {
	whole, fraction, _ := strings.Cut(v.text, ".")
	coef, _ := new(big.Int).SetString(whole+fraction, 10)
	return coef, len(fraction)
}

func (t *Table) addNumber(cell []uint64, v Value) {
	switch {
	case head(cell[0]) == v.head:
		addTo(&cell[1], &cell[2], widen(v.coef))
	case v.head.form() == formSmall:
		t.addWide(cell, widen(v.coef), v.head.scale())
	default:
		coef, scale := v.bigCoef()
		t.addBig(cell, coef, scale)
	}
}

func (t *Table) addSquare(cell []uint64, v Value) {
	if v.head.form() == formSmall {
		hi, lo := bits.Mul64(magnitude(v.coef), magnitude(v.coef))
		t.addWide(cell, wide{lo, hi}, 2*v.head.scale())
		return
	}
	coef, scale := v.bigCoef()
	t.addBig(cell, coef.Mul(coef, coef), 2*scale)
}

func (t *Table) mergeTotal(cell []uint64, from *Table, src []uint64) {
	if h := head(src[0]); h.form() == formBig {
		t.addBig(cell, &from.slot(src).total, h.scale())
	} else {
		t.addWide(cell, wide{src[1], src[2]}, h.scale())
	}
}

func (t *Table) addWide(cell []uint64, term wide, scale int) {
	h := head(cell[0])
	if h.form() != formBig {
		common := max(scale, h.scale())
		a, fitsA := wide{cell[1], cell[2]}.shifted(common - h.scale())
		b, fitsB := term.shifted(common - scale)
		if fitsA && fitsB {
			cell[0] = uint64(scaled(formSmall, common))
			cell[1] = a.lo
			cell[2] = a.hi
			addTo(&cell[1], &cell[2], b)
			return
		}
	}
	x := getScratch()
	t.addBig(cell, term.into(&x.a), scale)
	scratches.Put(x)
}

func (t *Table) addBig(cell []uint64, term *big.Int, scale int) {
	x := getScratch()
	common := max(scale, head(cell[0]).scale())
	shift(&x.a, term, common-scale)
	shift(&x.b, t.coef(cell, &x.c), common-head(cell[0]).scale())
	s := t.edit(cell, scaled(formBig, common))
	s.total.Add(&x.a, &x.b)
	t.done(s)
	scratches.Put(x)
}

// coef returns the coefficient of a total, to be read only. It may use buf.
func (t *Table) coef(cell []uint64, buf *big.Int) *big.Int {
	if head(cell[0]).form() == formBig {
		return &t.slot(cell).total
	}
	return wide{cell[1], cell[2]}.into(buf)
}

// narrowCoef returns the coefficient of a total, if it lies in one word.
func narrowCoef(cell []uint64) (coef int64, ok bool) {
	coef, ok = wide{cell[1], cell[2]}.narrow()
	return coef, ok && head(cell[0]).form() == formSmall
}

func (t *Table) appendTotal(dst []byte, cell []uint64) []byte {
	h := head(cell[0])
	if coef, ok := narrowCoef(cell); ok {
		return appendDecimal(dst, coef, h.scale())
	}
	start := len(dst)
	if h.form() == formBig {
		dst = t.slot(cell).total.Append(dst, 10)
	} else {
		dst = wide{cell[1], cell[2]}.appendDigits(dst)
	}
	if dst[start] == '-' {
		start++
	}
	return placePoint(dst, start, h.scale())
}

// appendDigits appends a w that does not fit an int64.
func (w wide) appendDigits(dst []byte) []byte {
	if w.negative() {
		dst, w = append(dst, '-'), w.negated()
	}
	upper, lower := bits.Div64(w.hi, w.lo, 1e19)
	if upper == 0 {
		return strconv.AppendUint(dst, lower, 10)
	}
	dst = strconv.AppendUint(dst, upper, 10)
	middle := len(dst)
	dst = strconv.AppendUint(dst, lower, 10)
	return insert(dst, middle, '0', middle+19-len(dst))
}

// mean is the float64 nearest to the exact mean.
func (t *Table) mean(cell []uint64) float64 {
	scale := head(cell[0]).scale()
	n := cell[countAt]
	if coef, ok := narrowCoef(cell); ok && scale < len(pow10) && magnitude(coef) <= maxExactFloat {
		if hi, divisor := bits.Mul64(n, pow10[scale]); hi == 0 && divisor <= maxExactFloat {
			return float64(coef) / float64(divisor)
		}
	}
	x := getScratch()
	defer scratches.Put(x)
	coef := t.coef(cell, &x.c)
	sign := float64(coef.Sign())
	x.a.Abs(coef)
	shift(&x.b, x.d.SetUint64(n), scale)
	return sign * finite(math.Ldexp(x.ratio()))
}

// stddev is the root of (nΣx² − (Σx)²) / n(n−1), which is worked out exactly and
// so suffers no cancellation.
func (t *Table) stddev(cell []uint64) float64 {
	x := getScratch()
	defer scratches.Put(x)
	n, squares := cell[countAt], cell[squaresAt:]
	scale, squaresScale := 2*head(cell[0]).scale(), head(squares[0]).scale()
	common := max(scale, squaresScale)

	x.c.Mul(t.coef(squares, &x.b), x.d.SetUint64(n))
	shift(&x.a, &x.c, common-squaresScale)
	sum := t.coef(cell, &x.b)
	x.a.Sub(&x.a, shift(&x.d, x.c.Mul(sum, sum), common-scale))
	x.c.Mul(x.b.SetUint64(n), x.d.SetUint64(n-1))
	shift(&x.b, &x.c, common)

	fraction, exponent := x.ratio()
	return finite(math.Ldexp(math.Sqrt(math.Ldexp(fraction, exponent&1)), exponent>>1))
}

// ratio returns x.a / x.b as a correctly rounded fraction and a power of two, or
// 0 unless x.a is positive. It overwrites all of x's integers.
func (x *scratch) ratio() (fraction float64, exponent int) {
	if x.a.Sign() <= 0 {
		return 0, 0
	}
	// A quotient of 62 or 63 bits, with any remainder kept in its last bit,
	// rounds to 53 as the true ratio does.
	exponent = x.a.BitLen() - x.b.BitLen() - 62
	if exponent < 0 {
		x.a.Lsh(&x.a, uint(-exponent))
	} else {
		x.b.Lsh(&x.b, uint(exponent))
	}
	x.c.QuoRem(&x.a, &x.b, &x.d)
	fraction, more := math.Frexp(float64(x.c.Int64() | int64(x.d.Sign())))
	return fraction, exponent + more
}

// finite keeps a non-negative result within what JSON readers can hold.
func finite(f float64) float64 { return min(f, math.MaxFloat64) }
