package lookup

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var (
	// withDecimalComma matches 1250,5 and 1.250,5, the latter also with a space of any kind.
	withDecimalComma = regexp.MustCompile(`^[-+]?(?:\d+|\d{1,3}(?:[.\pZ]\d{3})+),\d+$`)
	// withThousandsComma matches what may also be a whole number, such as 1,250.
	withThousandsComma = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	wholeNumber        = regexp.MustCompile(`^[-+]?\d+$`)
)

// A commaColumn reads one column of a file with semicolons. Spreadsheets write
// those where the comma is the decimal mark, but so may anything else. So the
// column as a whole must leave no doubt.
type commaColumn struct {
	// commaLine is the first with a decimal comma, and otherLine the first that has neither that nor a whole number.
	commaLine, otherLine int
	// sure is set once a comma could not have parted thousands.
	sure bool
}

// read gives a cell that is not empty with a decimal point in place of its comma.
func (c *commaColumn) read(cell string, line int) string {
	if !withDecimalComma.MatchString(cell) {
		if c.otherLine == 0 && !wholeNumber.MatchString(cell) {
			c.otherLine = line
		}
		return cell
	}
	c.commaLine = cmp.Or(c.commaLine, line)
	c.sure = c.sure || !withThousandsComma.MatchString(cell)
	return strings.Map(func(r rune) rune {
		switch {
		case r == ',':
			return '.'
		case r == '.', unicode.IsSpace(r):
			return -1
		default:
			return r
		}
	}, cell)
}

// doubt continues a sentence about the cell in commaLine, or is empty if all cells were read right.
func (c *commaColumn) doubt() string {
	switch {
	case c.commaLine == 0:
		return ""
	case c.otherLine > 0:
		return fmt.Sprintf("has a number with a decimal comma, but line %d has something else there", c.otherLine)
	case !c.sure:
		return "has a number whose comma may be a decimal mark or may part thousands"
	default:
		return ""
	}
}
