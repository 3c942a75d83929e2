package format

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func local(format Format, text string) Options {
	return Options{Format: format, Schema: &Schema{Text: text}}
}

func framed(id int, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + body
}

// A probe is a reader that wants some paths.
type probe struct {
	*Reader
	values []*field.Value
}

func newProbe(s *Shared, paths ...string) *probe {
	tree := field.NewTree(new(field.Arena))
	p := new(probe)
	for _, path := range paths {
		p.values = append(p.values, tree.Want(path))
	}
	p.Reader = s.NewReader(tree)
	return p
}

// read shows the wanted values, or the error.
func (p *probe) read(value string, headers ...record.Header) string {
	return p.readRecord(&record.Record{Topic: "sales", Value: []byte(value), Headers: headers})
}

func (p *probe) readRecord(rec *record.Record) string {
	if err := p.Fill(rec); err != nil {
		return showError(err)
	}
	var shown []string
	for _, v := range p.values {
		shown = append(shown, show(v))
	}
	return strings.Join(shown, " ")
}

func showError(err error) string {
	if bad := field.AsInvalid(err); bad != nil {
		return bad.Reason + ": " + bad.Message
	}
	return "later: " + err.Error()
}

func show(v *field.Value) string {
	switch v.Kind {
	case field.Missing:
		return "missing"
	case field.Null:
		return "null"
	case field.Fault:
		return "fault"
	default:
		return string(v.Append(nil))
	}
}

// expect takes a want that ends in … for the start of a text, and … within it for anything.
func expect(t *testing.T, what, got, want string) {
	t.Helper()
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	for _, part := range parts[1:] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		ok = ok && found
	}
	if !ok || (len(parts) == 1 && rest != "") {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// A wish is a tree of paths and lists, which can be asked of two readers alike.
type wish struct {
	paths []string
	lists map[string]*wish
}

// wishFor picks paths and lists at random from a value in JSON.
func wishFor(random *rand.Rand, document any) *wish {
	w := &wish{lists: map[string]*wish{}}
	var walk func(path string, v any)
	walk = func(path string, v any) {
		if random.IntN(3) == 0 {
			w.paths = append(w.paths, path)
		}
		below := func(part any) string { return strings.TrimPrefix(fmt.Sprint(path, ".", part), ".") }
		if random.IntN(12) == 0 {
			w.paths = append(w.paths, below("absent"), below(7))
		}
		switch v := v.(type) {
		case map[string]any:
			for _, name := range sortedKeys(v) {
				if name != "" && random.IntN(4) > 0 {
					walk(below(name), v[name])
				}
			}
		case []any:
			if len(v) > 0 {
				i := random.IntN(len(v))
				walk(below(i), v[i])
				w.lists[path] = wishFor(random, v[i])
				return
			}
		}
		if random.IntN(8) == 0 {
			w.lists[path] = &wish{paths: []string{""}}
		}
	}
	walk("", document)
	return w
}

func sortedKeys[V any](m map[string]V) (keys []string) {
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// plant adds the wish to a scope, and returns what lists the values that it was given.
func (w *wish) plant(s *field.Scope) func() []field.Value {
	var parts []func() []field.Value
	for _, path := range w.paths {
		v := s.Want(path)
		parts = append(parts, func() []field.Value { return []field.Value{*v} })
	}
	for _, path := range sortedKeys(w.lists) {
		l := s.Each(path)
		l.Unnest()
		element := w.lists[path].plant(&l.Scope)
		parts = append(parts, func() (all []field.Value) {
			if l.Found().Kind == field.Fault {
				return []field.Value{{Kind: field.Fault}}
			}
			for i := range l.Len() {
				l.Load(i)
				all = append(all, element()...)
			}
			return all
		})
	}
	return func() (all []field.Value) {
		for _, part := range parts {
			all = append(all, part()...)
		}
		return all
	}
}

// agree wants a payload to be that JSON as a whole, and to fill trees as that JSON does.
func agree(t *testing.T, random *rand.Rand, s *Shared, payload []byte, document string) {
	t.Helper()
	if got := newProbe(s, "").read(string(payload)); got != document {
		t.Fatalf("%x with\n%s\n got %s\nwant %s", payload, s.options.Schema.Text, got, document)
	}
	var parsed any
	must(0, json.Unmarshal([]byte(document), &parsed))
	for range 2 {
		w := wishFor(random, parsed)
		ours := field.NewTree(new(field.Arena))
		theirs := field.NewTree(new(field.Arena))
		got := w.plant(&ours.Scope)
		want := w.plant(&theirs.Scope)
		must(0, s.NewReader(ours).Fill(&record.Record{Value: payload}))
		jsonscan.New(theirs).Fill(theirs.Root, []byte(document))
		if !slices.EqualFunc(got(), want(), func(a, b field.Value) bool {
			return a.Kind == b.Kind && (show(&a) == show(&b) || base64.StdEncoding.EncodeToString(a.Text) == show(&b))
		}) {
			t.Fatalf("%x, which is %s, gives for %+v\n got %v\nwant %v", payload, document, w, got(), want())
		}
	}
}

func quote(s string) string { return string(must(json.Marshal(s))) }

// Generated values lean towards the edges.
func someInteger(random *rand.Rand) int64 { return int64(random.Uint64()) >> random.IntN(64) }

func someString(random *rand.Rand) string {
	return []string{"", "a", "north", "Zoë", `say "hi"\`, "line\nbreak", strings.Repeat("long", 40)}[random.IntN(7)]
}

func someBytes(random *rand.Rand, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = 0x80 | byte(random.Uint32())
	}
	return b
}

func someFloat(random *rand.Rand) float64 {
	switch random.IntN(3) {
	case 0:
		return float64(someInteger(random)) / 100
	case 1:
		return float64(random.IntN(2e9)-1e9) / 1e6
	default:
		return random.NormFloat64()
	}
}
