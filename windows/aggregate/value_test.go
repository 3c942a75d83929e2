package aggregate

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func number(tb testing.TB, text string) Value {
	tb.Helper()
	v, ok := ParseNumber([]byte(text))
	if !ok {
		tb.Fatalf("%q is not a number", text)
	}
	return v
}

func rational(tb testing.TB, text string) *big.Rat {
	tb.Helper()
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		tb.Fatalf("%q is not a number", text)
	}
	return r
}

var spellings = map[string]string{
	"0": "0", "-0": "0", "-0.000": "0", "0e999999999999999999999": "0", "1e-999999999999": "0",
	"42": "42", "42.0": "42", "4.2e1": "42", "+42": "42", " 42\t": "42", "0042": "42", "42.": "42", "4200E-2": "42",
	".5": "0.5", "-.05": "-0.05", "129.950": "129.95", "1e-12": "0.000000000001",
	"9223372036.854775807": "9223372036.854775807", "9223372036.854775808": "9223372036.854775808",
	"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808",
	"18446744073709551616": "18446744073709551616", "-1.5e25": "-15000000000000000000000000",
	"0.30000000000000004": "0.30000000000000004", "0.1234567890123456789012": "0.1234567890123456789012",
	"1." + strings.Repeat("0", MaxPlaces) + "1": "1",
}

func TestParseNumber(t *testing.T) {
	for text, want := range spellings {
		if got := number(t, text); got.String() != want || got != number(t, want) {
			t.Errorf("%q gives %#v, want %s", text, got, want)
		}
	}
	for _, text := range []string{
		"", "-", "+", ".", "e5", "1e", "1e+", "--1", "1.2.3", "1,5", "1 000", "0x10", "1_0", "NaN", "Infinity", "12abc",
		"1.8e308", "-1e309", "1e999999999999999999999", strings.Repeat("9", 1<<20),
	} {
		if v, ok := ParseNumber([]byte(text)); ok || v != (Value{}) {
			t.Errorf("%.30q gives %v", text, v)
		}
	}
}

func TestConstructors(t *testing.T) {
	huge, _ := new(big.Int).SetString("-123456789012345678901234567890", 10)
	for i, c := range []struct {
		got  Value
		want string
	}{
		{Decimal(12995, 2), "129.95"}, {Decimal(5, -3), "5000"}, {Decimal(0, 300), "0"}, {Decimal(1e18, 18), "1"},
		{Decimal(math.MinInt64, 0), "-9223372036854775808"}, {Decimal(1, 400), "0"}, {Decimal(1, -400), "null"},
		{BigDecimal(huge, 4), "-12345678901234567890123456.789"}, {BigDecimal(big.NewInt(15), 1), "1.5"},
		{Float(0.1), "0.1"}, {Float(-1e21), "-1000000000000000000000"}, {Float(math.NaN()), "null"}, {Float(math.Inf(1)), "null"},
		{Text([]byte("a\"\\\n\x01é\xff")), `"a\"\\\n\u0001é` + "\uFFFD\""}, {Text(nil), `""`}, {Present, "true"},
		{JSON([]byte("{ \"a b\\\" \\\\\" :\n [1, 2] }")), `{"a b\" \\":[1,2]}`},
	} {
		if got := c.got.String(); got != c.want || !json.Valid([]byte(got)) {
			t.Errorf("case %d: %s, want %s", i, got, c.want)
		}
	}
	for _, f := range []float64{math.MaxFloat64, math.SmallestNonzeroFloat64, -math.Pi} {
		if got := Float(f).Float64(); got != f {
			t.Errorf("%v comes back as %v", f, got)
		}
	}
}

func TestShortNumbersAreReadAsAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	short := 0
	for range 50_000 {
		text := strconv.AppendUint(nil, 1e18+random.Uint64N(1e18), 10)[1 : 2+random.IntN(9)]
		for range random.IntN(3) {
			const others = "....-+e /:\x00\xae\xb5\xff"
			text[random.IntN(len(text))] = others[random.IntN(len(others))]
		}
		if _, ok := parseShort(text); ok {
			short++
		}
		got, ok := ParseNumber(text)
		if want, wantOK := parseUnusual(text); got != want || ok != wantOK {
			t.Fatalf("%q gives %v, %t, and not %v, %t", text, got, ok, want, wantOK)
		}
	}
	if short < 10_000 {
		t.Errorf("only %d numbers were short", short)
	}
}

func FuzzParseNumber(f *testing.F) {
	for text, other := range spellings {
		f.Add(text, "-"+other)
		f.Add(text, "41.9999999999")
	}
	modest := regexp.MustCompile(`^[-+]?(\d{1,60}\.?\d{0,60}|\.\d{1,60})([eE][-+]?\d{1,2})?$`)
	f.Fuzz(func(t *testing.T, a, b string) {
		v, ok := ParseNumber([]byte(a))
		if ok && (number(t, v.String()) != v || !json.Valid([]byte(v.String()))) {
			t.Fatalf("%q does not survive printing as %v", a, v)
		}
		if !modest.MatchString(a) || !modest.MatchString(b) {
			return
		}
		if !ok || rational(t, v.String()).Cmp(rational(t, a)) != 0 {
			t.Fatalf("%q gives %v", a, v)
		}
		if got, want := v.Compare(number(t, b)), rational(t, a).Cmp(rational(t, b)); got != want {
			t.Fatalf("%s against %s gives %d, want %d", a, b, got, want)
		}
	})
}

func BenchmarkParseNumber(b *testing.B) {
	for _, text := range []string{"129.95", "0.30000000000000004", "1.5e3"} {
		b.Run(text, func(b *testing.B) {
			raw := []byte(text)
			b.ReportAllocs()
			for b.Loop() {
				ParseNumber(raw)
			}
		})
	}
}
