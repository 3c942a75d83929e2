package eventfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func each(r *Reader, visit func(*Entry)) {
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			must(0, r.Close())
			return
		}
		visit(must(e, err))
	}
}

// items lists the records as line:text, with JSON made compact.
func items(in io.Reader) string {
	var list []string
	each(must(Open("-", in, false, new(event.Options))), func(e *Entry) {
		text := new(bytes.Buffer)
		if json.Compact(text, e.Record.Value) != nil {
			text = bytes.NewBufferString(strings.Join(strings.Fields(string(e.Record.Value)), " "))
		}
		list = append(list, fmt.Sprintf("%d:%s", e.Line, text))
	})
	return strings.Join(list, " | ")
}

var layouts = []struct{ name, file, want string }{
	{"lines", "{\"a\":1}\n\n  {\"a\":\"}\\\"{\"}  \n{\"a\":\"ë\\\\\"}", `1:{"a":1} | 3:{"a":"}\"{"} | 4:{"a":"ë\\"}`},
	{"empty", " \n\n", ``},
	{"empty array", "[ ]\n", ``},
	{"array on one line", `[{"a":1}, {"a":[2]},null,"x,]",[3]]`, `1:{"a":1} | 1:{"a":[2]} | 1:null | 1:"x,]" | 1:[3]`},
	{"pretty array", "[\n  {\n    \"a\": [\n      {}, {}\n    ]\n  },\n  {\n    \"a\": 2\n  },\n]\n", `2:{"a":[{},{}]} | 7:{"a":2}`},
	{"jackson array", "[ {\n  \"a\" : 1\n}, {\n  \"a\" : 2\n} ]", `1:{"a":1} | 3:{"a":2}`},
	{"two arrays", "[{\"a\":1}]\n[{\"a\":2}]", `1:{"a":1} | 2:{"a":2}`},
	{"pretty objects", "{\n  \"a\": 1\n}\n{\"a\":\n{\"b\":2}}\n", `1:{"a":1} | 4:{"a":{"b":2}}`},
	{"run together", "{\"a\":1}{\"a\":2} {\"a\":3},\n{\"a\":4},", `1:{"a":1} | 1:{"a":2} | 1:{"a":3} | 2:{"a":4}`},
	{"joined files", "\uFEFF{\"a\":1}\n\uFEFF{\"a\":2}\u00A0\n\x1e{\"a\":3}\n\x1a", `1:{"a":1} | 2:{"a":2} | 3:{"a":3}`},
	{"remarks", "```json\n// a, b\n[\n  # c]\n  {\"a\":1}\n]\n```", `5:{"a":1}`},
	{"arrays as events", "[1,2]\n[3,4]", `1:[1,2] | 2:[3,4]`},
	{"text", "[INFO] a, b\n{\"a\":1} # x\n}\n{\"a\":2}", `1:[INFO] a, b | 2:{"a":1} # x | 3:} | 4:{"a":2}`},
	{"cut in a string", "{\"a\":\"x\n{\"a\":2}", `1:{"a":"x | 2:{"a":2}`},
	{"cut after a value", "{\"a\":1\n{\"a\":2}\n  {\"a\":3}", `1:{"a":1 | 2:{"a":2} | 3:{"a":3}`},
	{"cut after a colon", "{\"a\":\n{\"a\":2}\n{\"a\":3}", `1:{"a": | 2:{"a":2} | 3:{"a":3}`},
	{"cut in an array", "{\"a\":[\n{\"a\":2}", `1:{"a":[ | 2:{"a":2}`},
	{"cut to a brace", "{\n{\"a\":2}\n{", `1:{ | 2:{"a":2} | 3:{`},
	{"cut element", "[\n{\"a\":1,\n{\"a\":2},\n{\"a\":3}\n]", `2:{"a":1, | 3:{"a":2} | 4:{"a":3}`},
	{"broken pretty object", "{\n  \"a\": \"x,\n  \"b\": [\n    {\"c\":1}\n  ]\n}\n{\n  \"a\": 2\n}", `1:{ "a": "x, "b": [ {"c":1} ] } | 7:{"a":2}`},
	{"unclosed pretty element", "[\n  {\n    \"a\": 1\n  {\n    \"a\": 2\n  }\n]", `2:{ "a": 1 | 4:{"a":2}`},
}

func TestLayoutsWithEveryLineEnd(t *testing.T) {
	for _, c := range layouts {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			file := strings.ReplaceAll(c.file, "\n", lineEnd)
			for _, in := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
				if got := items(in); got != c.want {
					t.Errorf("%s with %q:\n got %s\nwant %s", c.name, lineEnd, got, c.want)
				}
			}
		}
	}
}

func TestEncodings(t *testing.T) {
	const file, want = "{\"a\":\"Zoë 😀\"}\r\n{\"a\":2}\r\n", `1:{"a":"Zoë 😀"} | 2:{"a":2}`
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	} {
		for _, mark := range []string{"", "\uFEFF"} {
			saved := must(e.NewEncoder().String(mark + file))
			var zipped bytes.Buffer
			w := gzip.NewWriter(&zipped)
			must(io.WriteString(w, saved))
			must(0, w.Close())
			for _, in := range []io.Reader{strings.NewReader(saved), &zipped} {
				if got := items(in); got != want {
					t.Errorf("%v with mark %q: got %s", e, mark, got)
				}
			}
		}
	}
}

func TestTextThatIsNotUTF8IsKeptAndReported(t *testing.T) {
	r := must(Open("", strings.NewReader("{\"a\":\"\xeb\"}\n{\"a\":\"\xeb\"}"), false, new(event.Options)))
	each(r, func(e *Entry) {
		if got := string(e.Record.Value); got != "{\"a\":\"\xeb\"}" {
			t.Errorf("got %q", got)
		}
	})
	if w := r.Warnings(); len(w) != 1 || !strings.Contains(w[0], "line 1 is not UTF-8") {
		t.Errorf("got %q", w)
	}
}

func TestReadErrorIsNotTheEndOfTheFile(t *testing.T) {
	r := must(Open("", io.MultiReader(strings.NewReader("{\"a\":1}\n{\"a\""), iotest.ErrReader(os.ErrClosed)), false, new(event.Options)))
	must(r.Next())
	if _, err := r.Next(); !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestMemoryIsBoundedByTheLimit(t *testing.T) {
	const limit = 1000
	long := strings.Repeat("x", 4*readSize)
	for name, c := range map[string]struct {
		file            string
		items, tooLarge int
	}{
		"long array":    {"[" + strings.Repeat(`{"a":1},`, readSize) + "{}]", readSize + 1, 0},
		"long element":  {`[{},{"a":"` + long + `"},{}]`, 3, 1},
		"long line":     {"{}\n" + long + "\n{}", 3, 1},
		"long and cut":  {"{}\n{\"a\":\"" + long + "\n{}", 3, 1},
		"long pretty":   {"{\n" + strings.Repeat(" \"a\":1,\n", readSize) + " \"b\":2\n}\n{}", 2, 1},
		"long blank":    {"{}\n" + strings.Repeat(" ", 4*readSize) + "\n{}", 2, 0},
		"cut, then all": {"{\"a\":[\n" + strings.Repeat("{},\n", readSize), readSize + 1, 0},
	} {
		s := splitter{in: strings.NewReader(c.file), limit: limit}
		var items, tooLarge int
		for it, err := s.next(); err == nil; it, err = s.next() {
			items++
			if it.tooLarge {
				tooLarge++
			}
		}
		if items != c.items || tooLarge != c.tooLarge || cap(s.buffer) > readSize+4*limit {
			t.Errorf("%s: %d items, %d too large, a buffer of %d", name, items, tooLarge, cap(s.buffer))
		}
	}
}

func TestKcatEnvelopes(t *testing.T) {
	const file = `{"topic":"b","partition":1,"offset":7,"tstype":"create","ts":5,"broker":1,"headers":["h","v","n",null],"key":"` + "\xff" + `\u0000","payload":"{\"a\":1}"}
% Reached end of topic b [1] at offset 8
{"topic":"a","partition":"2","offset":0,"headers":{"h":""},"key":"","payload":null}
{"topic":"b","partition":0,"key":null,"payload": {"a":{"long":1}},"value_schema_id":3}
{"topic":"c","partition":0,"payload":"cut
{"topic":"c","partition":0}
`
	want := []string{
		`line 1 input 2 b/1@7 t=5 key="\xff\x00" value="{\"a\":1}" [{"h" "v"} {"n" ""}]`,
		`line 3 input 0 a/2@0 t=0 key="" value=null [{"h" ""}]`,
		`line 4 input 1 b/0@2 t=0 key=null value="{\"a\":{\"long\":1}}" []`,
		`line 5 ` + event.ReasonDecode,
		`line 6 ` + event.ReasonDecode,
	}
	path := filepath.Join(t.TempDir(), "dump")
	must(0, os.WriteFile(path, []byte(file), 0o600))
	spools := t.TempDir()
	t.Setenv("TMPDIR", spools)
	show := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%q", b)
	}
	for _, name := range []string{path, "-"} {
		r := must(Open(name, bytes.NewBufferString(file), true, new(event.Options)))
		if got := r.Partitions(); !slices.Equal(got, []Partition{{"a", 2}, {"b", 0}, {"b", 1}}) {
			t.Errorf("got partitions %v", got)
		}
		var got []string
		each(r, func(e *Entry) {
			record := e.Record
			if e.Invalid == nil {
				got = append(got, fmt.Sprintf("line %d input %d %s/%d@%d t=%d key=%s value=%s %q", e.Line, e.Input,
					record.Topic, record.Partition, record.Offset, record.TimestampMs, show(record.Key), show(record.Value), record.Headers))
			} else {
				got = append(got, fmt.Sprintf("line %d %s", e.Line, e.Invalid.Reason))
			}
		})
		if !slices.Equal(got, want) {
			t.Errorf("from %s got\n%s", name, strings.Join(got, "\n"))
		}
	}
	if left := must(os.ReadDir(spools)); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

// FuzzSplit wants the items not to depend on how the bytes arrive, and a line of
// anything to leave the events around it whole.
func FuzzSplit(f *testing.F) {
	for _, c := range layouts {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		const first = "{\"first\":1}\n"
		if whole, dripped := items(strings.NewReader(first+file)), items(iotest.OneByteReader(strings.NewReader(first+file))); whole != dripped {
			t.Fatalf("whole: %s\nbyte by byte: %s", whole, dripped)
		}
		line := strings.NewReplacer("\n", "", "\r", "").Replace(file)
		got := items(strings.NewReader(first + line + "\n{\"b\":2}\n{\"c\":3}\n"))
		if !strings.HasPrefix(got, `1:{"first":1}`) || !strings.HasSuffix(got, `3:{"b":2} | 4:{"c":3}`) {
			t.Fatalf("around %q: %s", line, got)
		}
		each(must(Open("", strings.NewReader(first+file), true, new(event.Options))), func(*Entry) {})
	})
}
