package verdict

import (
	"slices"
	"strings"
	"unicode"
)

// likeness is how alike the names of two fields are.
type likeness uint8

const (
	unlike likeness = iota
	// partOfName is campaign to campaign_id, or to ad.campaign.
	partOfName
	// misspelling is a difference in letter case or separators, or a slip of a finger.
	misspelling
)

// nearest returns the name that is most like a wanted one, if any is.
func nearest(wanted string, names []string) (best string, how likeness) {
	bestDistance := 0
	for _, name := range names {
		l, distance := compareNames(wanted, name)
		if l > how || l == how && l != unlike && distance < bestDistance {
			best = name
			how = l
			bestDistance = distance
		}
	}
	return best, how
}

func compareNames(a, b string) (likeness, int) {
	// What two paths share says nothing of whether their ends are alike.
	shorter, longer := words(a), words(b)
	for dotA, dotB := strings.IndexByte(a, '.'), strings.IndexByte(b, '.'); dotA >= 0 && dotA == dotB && a[:dotA] == b[:dotB]; {
		a, b = a[dotA+1:], b[dotB+1:]
		shorter, longer = words(a), words(b)
		dotA = strings.IndexByte(a, '.')
		dotB = strings.IndexByte(b, '.')
	}
	if len(shorter) > len(longer) {
		shorter, longer = longer, shorter
	}
	x := []rune(strings.Join(shorter, ""))
	y := []rune(strings.Join(longer, ""))
	distance := editDistance(x, y)
	notDigit := func(r rune) bool { return !unicode.IsDigit(r) }
	switch {
	case len(x) == 0:
	case distance == 0:
		return misspelling, 0
	case strings.TrimRight(string(x), "0123456789") == strings.TrimRight(string(y), "0123456789") && slices.ContainsFunc(x, notDigit):
		// line1 and line2 are siblings.
	case len(shorter) < len(longer) && (slices.Equal(shorter, longer[:len(shorter)]) || slices.Equal(shorter, longer[len(longer)-len(shorter):])):
		return partOfName, distance
	case distance <= min(max(len(x), len(y))/5, 2), distance == 1 && min(len(x), len(y)) >= 4 && x[0] == y[0]:
		return misspelling, distance
	}
	return unlike, distance
}

// words splits user_id, user.id and userId alike.
func words(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// editDistance counts the letters to add, drop, change, or swap with the next.
func editDistance(a, b []rune) int {
	beforeLast := make([]int, len(b)+1)
	last := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for k := range row {
		row[k] = k
	}
	for i := range a {
		spare := beforeLast
		beforeLast = last
		last = row
		row = spare
		row[0] = i + 1
		for k := range b {
			changed := last[k]
			if a[i] != b[k] {
				changed++
			}
			row[k+1] = min(changed, last[k+1]+1, row[k]+1)
			if i > 0 && k > 0 && a[i] == b[k-1] && a[i-1] == b[k] {
				row[k+1] = min(row[k+1], beforeLast[k-1]+1)
			}
		}
	}
	return row[len(b)]
}
