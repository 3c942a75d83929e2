package jsonscan

import (
	"bytes"
	"encoding/binary"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A guess is a lead: everything between one value of an object and the next, such as
// `,"user":`. A producer writes the same ones every time, so comparing a few
// words usually replaces validating the name and looking it up.
type guess struct {
	// words hold the lead's first bytes, and masks cover those that it has.
	words, masks [guessWords]uint64
	size         uint16
	// branches is set if a string here may hold JSON that is wanted.
	branches bool
	// into and column are nil unless the value is wanted.
	into   *field.Value
	column *field.Column
	// next is the first lead that has followed this one, and other the next to try in place of this one.
	next, other *guess

	// members is how many an object has up to this one.
	members int
	lead    []byte
	node    *field.Node
}

// inTree stands in the place of a row.
const inTree = -1

// place returns where the member's value goes, or nil.
func (g *guess) place(row int) *field.Value {
	if g.into == nil || row == inTree {
		return g.into
	}
	return &g.column[row&(field.MaxRows-1)]
}

const (
	guessWords   = 4
	maxGuessSize = 128
	maxGuesses   = 1024
	maxFollowers = 8
	// After forgetAfter leads that were not guessed, learning starts afresh, since producers change.
	forgetAfter = 1 << 16
)

// guesses are a trie, for each node, of the orders in which its objects have had their members.
type guesses struct {
	// first stands before the first member.
	first           []guess
	learned, missed int
	// columns has one for each wanted value that has occurred.
	columns *field.Columns
}

// follower returns the guess after g, which may be nil, that b begins with.
func (g *guess) follower(b []byte) *guess {
	if g == nil {
		return nil
	}
	for g = g.next; g != nil && !bytes.HasPrefix(b, g.lead); {
		g = g.other
	}
	return g
}

// learn notes that a lead has followed last. It returns nil if there is no room, or no last.
func (all *guesses) learn(last *guess, lead []byte, n *field.Node) *guess {
	if last == nil {
		return nil
	}
	all.missed++
	if all.missed == forgetAfter {
		all.forget()
	}
	if all.learned == maxGuesses || len(lead) > maxGuessSize {
		return nil
	}
	link := &last.next
	for followers := 1; *link != nil; followers++ {
		if followers == maxFollowers {
			return nil
		}
		link = &(*link).other
	}
	all.learned++
	*link = newGuess(lead, n, last.members+1)
	if n != nil && n.Into != nil {
		(*link).column = all.columns.Add(n)
	}
	return *link
}

func (all *guesses) forget() {
	clear(all.first)
	all.learned, all.missed = 0, 0
}

func newGuess(lead []byte, n *field.Node, members int) *guess {
	g := &guess{size: uint16(len(lead)), members: members, lead: bytes.Clone(lead), node: n}
	if n != nil {
		g.into, g.branches = n.Into, n.Branches()
	}
	var padded [8 * guessWords]byte
	copy(padded[:], lead)
	for i := range guessWords {
		g.words[i] = binary.LittleEndian.Uint64(padded[8*i:])
		g.masks[i] = 1<<(8*max(len(lead)-8*i, 0)) - 1
	}
	if len(lead) > len(padded) || (n != nil && n.Each != nil) {
		g.words[0], g.masks[0] = 1, 0 // skim never takes it.
	}
	return g
}
