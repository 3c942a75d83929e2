package expr

import (
	"errors"
	"math/big"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

var errRange = errors.New("is a number out of range")

func operator(op op) *Function {
	switch op {
	case "+":
		return binary(op, decimal.plus, (*big.Rat).Add)
	case "-":
		return binary(op, decimal.minus, (*big.Rat).Sub)
	case "*":
		return binary(op, decimal.times, (*big.Rat).Mul)
	case "/":
		return binary(op, decimal.over, (*big.Rat).Quo)
	case "%":
		return binary(op, decimal.modulo, remainder)
	default:
		return ofNumbers(1, 1, negate)
	}
}

func binary(op op, small func(a, b decimal) (decimal, bool), large func(z, a, b *big.Rat) *big.Rat) *Function {
	divides := op == "/" || op == "%"
	shifts := op == "+" || op == "-"
	return ofNumbers(2, 2, func(c *Call) (err error) {
		a, b := &c.Args[0], &c.Args[1]
		if divides && b.Binary && b.Coef == 0 {
			return nil
		}
		d, ok := decimal{}, a.Binary && b.Binary
		if ok {
			d, ok = small(decimalOf(a), decimalOf(b))
		}
		if ok {
			c.Result.SetDecimal(d.coef, d.scale)
		} else {
			err = c.setFraction(large(new(big.Rat), fraction(a), fraction(b)))
		}
		// A time that is moved is still a time in its unit.
		if shifts && (a.Unit == field.Auto) != (b.Unit == field.Auto) {
			c.Result.Unit = a.Unit | b.Unit
		}
		return err
	})
}

// remainder has the sign of a, as in SQL.
func remainder(z, a, b *big.Rat) *big.Rat {
	z.Quo(a, b)
	z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))
	return z.Sub(a, z.Mul(z, b))
}

func negate(c *Call) error {
	a := &c.Args[0]
	if d, ok := (decimal{}).minus(decimalOf(a)); ok && a.Binary {
		c.Result.SetDecimal(d.coef, d.scale)
		return nil
	}
	return c.setFraction(new(big.Rat).Neg(fraction(a)))
}

func abs(c *Call) error {
	if a := &c.Args[0]; (a.Binary && a.Coef < 0) || (!a.Binary && a.Text[0] == '-') {
		return negate(c)
	}
	c.Result = c.Args[0]
	return nil
}

func rounder(away direction) func(*Call) error {
	return func(c *Call) error {
		a := &c.Args[0]
		wanted, err := c.whole(1, 0)
		if err != nil {
			return err
		}
		places := int(min(max(wanted, -aggregate.MaxPlaces), aggregate.MaxPlaces))
		if d, ok := decimalOf(a).rounded(places, away); ok && a.Binary {
			c.Result.SetDecimal(d.coef, d.scale)
			return nil
		}
		x := fraction(a)
		q, exact, half := cut(x, places)
		return c.setCut(q, !exact && away(x.Sign() < 0, half), x.Sign() < 0, places)
	}
}

// fraction reads what toNumber has made.
func fraction(v *field.Value) *big.Rat {
	x, _ := new(big.Rat).SetString(string(v.Append(nil)))
	return x
}

// cut returns the magnitude of x in units of 10^-places, and whether the rest is none, or half a unit or more.
func cut(x *big.Rat, places int) (q *big.Int, exact, half bool) {
	top := new(big.Int).Abs(x.Num())
	bottom := new(big.Int).Set(x.Denom())
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(places, -places))), nil)
	if places < 0 {
		bottom.Mul(bottom, factor)
	} else {
		top.Mul(top, factor)
	}
	q, rest := top.QuoRem(top, bottom, new(big.Int))
	return q, rest.Sign() == 0, rest.Lsh(rest, 1).Cmp(bottom) >= 0
}

func (c *Call) setFraction(x *big.Rat) error {
	places, ends := x.FloatPrec()
	if !ends {
		places = max(quotientDigits+len(x.Denom().String())-len(new(big.Int).Abs(x.Num()).String()), 1)
		if q, _, _ := cut(x, places); places > 1 && len(q.String()) > quotientDigits {
			places--
		}
	}
	places = min(places, aggregate.MaxPlaces)
	q, _, half := cut(x, places)
	return c.setCut(q, !ends && roundsUp(new(big.Int).Mod(q, big.NewInt(10)).Uint64(), half), x.Sign() < 0, places)
}

func (c *Call) setCut(q *big.Int, addOne, negative bool, places int) error {
	if addOne {
		q.Add(q, big.NewInt(1))
	}
	if negative {
		q.Neg(q)
	}
	n := aggregate.BigDecimal(q, places)
	if !n.IsNumber() {
		return errRange
	}
	setNumber(&c.Result, n, c.Arena)
	return nil
}
