package jsonscan

import (
	"encoding/json"
	"iter"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// allKernels yields nil, which is the portable path, and each kernel that can run here.
func allKernels() iter.Seq2[string, kernel] {
	return func(yield func(string, kernel) bool) {
		more := yield("portable", nil)
		available := kernels()
		for i := 0; more && i < len(available); i++ {
			more = yield([]string{"avx2", "avx512"}[len(available)-1-i], available[i])
		}
	}
}

// outlineChecker demands that each kernel proves exactly the documents that encoding/json
// accepts, so those given to it must have nothing that an outline leaves to the scanner.
func outlineChecker(t *testing.T) func(doc string) {
	available, o := kernels(), new(outline)
	if available == nil {
		t.Skip("this processor has no kernel")
	}
	o.tables.init(nil)
	return func(doc string) {
		b := []byte(doc)
		valid := json.Valid(b)
		for i, k := range available {
			if o.draw(k, b) != valid {
				t.Fatalf("%q: encoding/json says valid is %t, and kernel %d does not", doc, valid, i)
			}
		}
	}
}

// sequences yields every text of up to most parts.
func sequences(prefix string, parts []string, most int, yield func(string)) {
	yield(prefix)
	for i := 0; most > 0 && i < len(parts); i++ {
		sequences(prefix+parts[i], parts, most-1, yield)
	}
}

func TestOutlineJudgesEveryShortSequence(t *testing.T) {
	check := outlineChecker(t)
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		before, after string
		parts         []string
		most          int
	}{
		{"{", "}", []string{"{", "}", "[", "]", ",", ":", `"a"`, `"a":`, "1", " "}, 5},
		{"[", "]", []string{"{", "}", "[", "]", ",", ":", `"a"`, `"a":`, "1", " "}, 5},
		{`[0,{"a":[`, `]},1]`, []string{"{", "}", "[", "]", ",", `"a"`, `"a":`, "1"}, 5},
		{"[", "]", []string{"0", "1", "-", "+", ".", "e", "/", ","}, 5},
		{"[", "]", []string{"true", "false", "null", "t", "e", "1", "-", " ", ",", `\b`, `\`}, 4},
		{`["`, `"]`, []string{`\`, `"`, "n", "r", "u", "00e", "9", "x", ",", "\t"}, 5},
	} {
		sequences("", c.parts, c.most, func(middle string) {
			// The spaces put a block's edge somewhere in the middle.
			check(strings.Repeat(" ", blockSize-len(c.before)-random.IntN(len(middle)+1)) + c.before + middle + c.after)
		})
	}
}

func TestOutlineCarriesThroughWholeBlocks(t *testing.T) {
	check := outlineChecker(t)
	for _, form := range []string{
		`["*"]`, `[1*]`, `[1.*.1]`, `[1e*]`, `[x*]`, `[1*2]`, `[1,*]`, `[1*,2]`, `[0,"*":1]`, `{*1}`, `{*"a"*:*[*]*}*`, `{"a":1,"b"*}`, `{"a":[[1*]*,{}]}`,
	} {
		for _, filler := range []string{" ", "1", `\`, "\n"} {
			for size := range 3*blockSize + 2 {
				check(strings.ReplaceAll(form, "*", strings.Repeat(filler, size)))
			}
		}
	}
}

func TestOutlineTakesTheBenchmarksDocuments(t *testing.T) {
	check := outlineChecker(t)
	for _, shape := range shapes {
		shape.load.Events = 200
		for _, doc := range documentsOf(shape.load) {
			check(string(doc))
		}
	}
}

// twins are scanners of equal trees, one for each path through the code.
type twins map[string]*Scanner

func newTwins() twins {
	all := twins{}
	for name, k := range allKernels() {
		s := scannerOf(k, append([]string{"z.0", "\"", "x"}, fuzzedPaths...)...)
		list := s.tree.Each("z")
		list.Want("ts")
		list.Unnest()
		all[name] = s
	}
	return all
}

// eachOnItsWay yields the scanners, of which those with a kernel will outline the next document.
func (all twins) eachOnItsWay(yield func(string, *Scanner) bool) {
	for name, s := range all {
		if s.choice.kernel != nil {
			s.choice.outlines = 1
		}
		if !yield(name, s) {
			return
		}
	}
}

// outcome is all that a caller can learn from a scan.
func outcome(s *Scanner, doc []byte) (seen []any) {
	s.tree.Arena.Bytes = nil
	if bad := s.Document(doc); bad != nil {
		return []any{*bad}
	}
	note := func(values []*field.Value) {
		for _, v := range values {
			seen = append(seen, v.Kind)
			if v.Kind != field.Missing {
				seen = append(seen, string(v.Text), v.Unit, v.Binary, v.Coef)
			}
		}
	}
	note(s.tree.Values)
	list := s.tree.Each("z")
	for i := range list.Len() {
		list.Load(i)
		note(list.Values)
	}
	return append(seen, s.tree.Tombstone, s.tree.Unread)
}

func (all twins) agree(t *testing.T, doc []byte) {
	want := outcome(all["portable"], doc)
	for name, s := range all.eachOnItsWay {
		if got := outcome(s, doc); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q:\n%s gives %v\nportable gives %v", doc, name, got, want)
		}
	}
}

// forget makes room for new guesses.
func (all twins) forget() {
	for _, s := range all {
		s.guesses.forget()
	}
}

func randomValue(r *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	space := func() string { return pick("", "", " ", "\n\t  ") }
	var parts []string
	switch kind := r.IntN(depth + 2); {
	case kind > 2:
		for range r.IntN(5) {
			name := pick("ts", "a", "b", "c", "z", "a.b", "é", "0", "", "x", "tsx", "long", "array", "schema", "payload", "a-rather-long-member-name")
			if r.IntN(50) == 0 {
				name = pick(`\u0061`, `t\u0073`, `\"`, `\"ts`)
			}
			parts = append(parts, space()+`"`+name+`"`+space()+":"+space()+randomValue(r, depth-1)+space())
		}
		return "{" + strings.Join(parts, ",") + space() + "}"
	case kind == 2:
		for range r.IntN(4) {
			parts = append(parts, space()+randomValue(r, depth-1)+space())
		}
		return "[" + strings.Join(parts, ",") + space() + "]"
	default:
		return pick("0", "-12.50", "1E-7", "true", "false", "null", `""`, `"ts"`, `"é\\"`, `"\u00e9\r\n"`, `"{\"b\":[1]}"`, `"]},:{["`)
	}
}

func TestKernelsFillWhatThePortablePathFills(t *testing.T) {
	all := newTwins()
	random := rand.New(rand.NewPCG(2, 2))
	for i := range 2000 {
		if i%20 == 0 {
			all.forget()
		}
		doc := []byte(randomValue(random, 5))
		all.agree(t, doc)
		all.agree(t, doc)
		doc[random.IntN(len(doc))] = doc[random.IntN(len(doc))]
		all.agree(t, doc)
	}
}

func TestKernelsAgreeAtTheirLimits(t *testing.T) {
	all := newTwins()
	for _, depth := range []int{60, 61, 62, 63, 64, field.MaxNesting - 1, field.MaxNesting} {
		all.agree(t, []byte(`{"a":`+strings.Repeat("[  ", depth)+strings.Repeat("]  ", depth)+`,"ts":1}`))
	}
	for _, unit := range []string{`[],`, `[], `, `"",`, `"\r\r\r",`, `1e1,`, `{"ts":1,"other":"a text that keeps the elements few"},`, `\b,`} {
		for _, size := range []int{pageSize, pageSize + 1} {
			doc := `{"x":[` + strings.Repeat(unit, (size-20)/len(unit)) + `0],"ts":1`
			all.agree(t, []byte(doc+strings.Repeat("0", size-len(doc)-1)+"}"))
		}
	}
}

// The rest of a longer document may lie beyond this one, in the record and in the page.
func TestWhatFollowsADocumentIsIgnored(t *testing.T) {
	all := newTwins()
	for _, seed := range jsonSeeds {
		doc := []byte(seed)
		for size := len(doc); size >= 0; size-- {
			all.agree(t, doc[:size])
		}
	}
}

func TestSkimTakesValuesOfEveryLength(t *testing.T) {
	all := newTwins()
	for _, form := range []string{`"*"`, `"*\n"`, "\"*\t\"", `*`, `-*`, `0*`, `*.`, `*.5`, `1.*`, `1.*.1`, `*e1`, `1.*E1`, `true*`, `fals*`} {
		for size := range 70 {
			all.agree(t, []byte(`{"x":`+strings.ReplaceAll(form, "*", strings.Repeat("7", size))+`,"ts":"\n"}`))
		}
	}
}

func FuzzKernels(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, doc := range jsonSeeds {
		f.Add([]byte(doc), []byte(doc))
		f.Add([]byte(doc), []byte(randomValue(random, 5)))
	}
	all := newTwins()
	f.Fuzz(func(t *testing.T, first, second []byte) {
		all.forget()
		for _, doc := range [][]byte{first, second, first} {
			all.agree(t, doc)
		}
	})
}

func TestOutlinesAreChosenWhereGuessesFail(t *testing.T) {
	for _, shape := range shapes {
		outlines := 0
		s := scannerOf(func(*outline, int) bool { outlines++; return false }, shape.paths...)
		shape.load.Events = 300
		for _, doc := range documentsOf(shape.load) {
			if bad := s.Document(doc); bad != nil {
				t.Fatal(bad)
			}
		}
		// An outline that proves nothing must not be tried for each document.
		if (outlines > 0) != (shape.name == "nested") || outlines > 60 {
			t.Errorf("%s: %d outlines were tried", shape.name, outlines)
		}
	}
}
