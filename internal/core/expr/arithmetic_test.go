package expr

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

// someNumber favours the edges of an int64, where the fast arithmetic hands over to the slow.
func someNumber(r *rand.Rand) string {
	var digits string
	switch r.IntN(5) {
	case 0:
		digits = fmt.Sprint(uint64(1)<<63 + r.Uint64N(5) - 2)
	case 1:
		digits = []string{"0", "1", "2", "5", "10", "25", "100", "1024", "1000000000"}[r.IntN(9)]
	case 2:
		digits = fmt.Sprint(r.Uint64N(1e9)+1, "", r.Uint64())
	default:
		digits = fmt.Sprint(r.Uint64() >> r.IntN(64))
	}
	sign := []string{"", "", "-"}[r.IntN(3)]
	switch places := r.IntN(22); r.IntN(5) {
	case 0:
		return fmt.Sprintf("%s%se%d", sign, digits, places-12)
	case 1, 2:
		digits = strings.Repeat("0", max(places+2-len(digits), 0)) + digits
		return sign + digits[:len(digits)-places-1] + "." + digits[len(digits)-places-1:]
	default:
		return sign + digits
	}
}

func rational(s string) *big.Rat {
	x, _ := new(big.Rat).SetString(s)
	return x
}

func floorOf(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

// towardsZero applies a function to the magnitude.
func towardsZero(x *big.Rat, f func(*big.Rat) *big.Rat) *big.Rat {
	y := f(new(big.Rat).Abs(x))
	return y.Mul(y, big.NewRat(int64(x.Sign()), 1))
}

func roundOf(x *big.Rat, unit string) *big.Rat {
	return towardsZero(x, func(y *big.Rat) *big.Rat {
		y = floorOf(y.Add(y.Quo(y, rational(unit)), big.NewRat(1, 2)))
		return y.Mul(y, rational(unit))
	})
}

func TestArithmeticAgainstFractions(t *testing.T) {
	type rat = big.Rat
	exact := map[string]func(z, a, b *rat) *rat{
		"a + b": (*rat).Add, "a - b": (*rat).Sub, "a * b": (*rat).Mul, "a / b": (*rat).Quo,
		"a % b":        func(z, a, b *rat) *rat { return z.Sub(a, z.Mul(b, towardsZero(z.Quo(a, b), floorOf))) },
		"-(a)":         func(z, a, _ *rat) *rat { return z.Neg(a) },
		"abs(a)":       func(z, a, _ *rat) *rat { return z.Abs(a) },
		"floor(a)":     func(_, a, _ *rat) *rat { return floorOf(a) },
		"ceil(a)":      func(z, a, _ *rat) *rat { return z.Neg(floorOf(z.Neg(a))) },
		"round(a)":     func(_, a, _ *rat) *rat { return roundOf(a, "1") },
		"round(a, 3)":  func(_, a, _ *rat) *rat { return roundOf(a, "0.001") },
		"round(a, -2)": func(_, a, _ *rat) *rat { return roundOf(a, "100") },
		"floor(a / b)": func(z, a, b *rat) *rat { return floorOf(z.Quo(a, b)) },
		"least(a, b)":  func(_, a, b *rat) *rat { return map[bool]*rat{true: a, false: b}[a.Cmp(b) < 0] },
	}
	for text, want := range exact {
		e := must(Parser{}.Value(text))
		r := rand.New(rand.NewPCG(1, 2))
		for range 3000 {
			a, b := someNumber(r), someNumber(r)
			got := evaluate(e, fmt.Sprintf(`{"a":%s,"b":"%s"}`, a, b))
			if rational(b).Sign() == 0 && strings.ContainsAny(text, "/%") {
				if got != "null" {
					t.Fatalf("%s with a = %s and b = 0 is %s", text, a, got)
				}
				continue
			}
			x := want(new(rat), rational(a), rational(b))
			y := rational(got)
			allowed := new(rat)
			if _, ends := x.FloatPrec(); !ends {
				allowed.Mul(allowed.Abs(x), rational("1e-16"))
			}
			if y == nil || y.Abs(y.Sub(y, x)).Cmp(allowed) > 0 {
				t.Fatalf("%s with a = %s and b = %s is %s, want %s", text, a, b, got, x.FloatString(40))
			}
		}
	}
}

func TestEqualQuotientsAreEqual(t *testing.T) {
	plain := must(Parser{}.Value("a / b"))
	scaled := must(Parser{}.Value("(a * c) / (b * c)"))
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		event := fmt.Sprintf(`{"a":%s,"b":%s,"c":%d}`, someNumber(r), someNumber(r), 1+r.Uint64()>>(1+r.IntN(63)))
		if one, other := evaluate(plain, event), evaluate(scaled, event); one != other {
			t.Fatalf("%s gives %s and %s", event, one, other)
		}
	}
}
