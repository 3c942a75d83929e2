package jsonscan

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

var fuzzedPaths = []string{"ts", "a", "a.b", "a.b.c", "a.0", "a.1.b", "é", "0", "a-rather-long-member-name"}

// beyondPlainJSON matches what may be a wrapper, an envelope or JSON in a string, which the oracle does not open.
var beyondPlainJSON = regexp.MustCompile(`^\x{FEFF}|"\s*[{[]|\\u00[0-7]|\\[nrt]\s*[{[]|\.[A-Z]|\$|boolean|int|long"|float|double|string|bytes|array|map|payload`)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// found is what encoding/json sees at one path.
type found struct {
	depth int
	raw   json.RawMessage
}

// pathOracle walks a valid document with encoding/json.
func pathOracle(raw json.RawMessage, path string, depth int, into map[string]found) {
	if old, ok := into[path]; depth > 0 && (!ok || old.depth <= depth) {
		into[path] = found{depth, raw}
	}
	if depth > 0 {
		path += "."
	}
	if (raw[0] != '{' && raw[0] != '[') || !slices.ContainsFunc(fuzzedPaths, func(p string) bool { return strings.HasPrefix(p, path) }) {
		return
	}
	d := json.NewDecoder(bytes.NewReader(raw))
	must(d.Token())
	for i := 0; d.More(); i++ {
		name := strconv.Itoa(i)
		if raw[0] == '{' {
			name = must(d.Token()).(string)
		}
		var child json.RawMessage
		must(0, d.Decode(&child))
		pathOracle(child, path+name, depth+1, into)
	}
}

func agreeWithStandard(t *testing.T, s *Scanner, doc []byte) {
	bad := s.Document(doc)
	if bad != nil && bad.Reason == field.ReasonTooLarge {
		if bytes.Count(doc, []byte("["))+bytes.Count(doc, []byte("{")) <= field.MaxNesting {
			t.Fatalf("%q is called too deep", doc)
		}
		return
	}
	if valid := json.Valid(bytes.TrimPrefix(doc, byteOrderMark)); valid != (bad == nil) {
		t.Fatalf("%q: encoding/json says valid is %t, we say %v", doc, valid, bad)
	}
	if bad != nil || beyondPlainJSON.Match(doc) {
		return
	}
	want := map[string]found{}
	pathOracle(bytes.TrimSpace(doc), "", 0, want)
	for _, path := range fuzzedPaths {
		got, raw := s.tree.Want(path), want[path].raw
		wantKind := field.Missing
		wantText := string(raw)
		gotText := string(got.Text)
		if raw != nil {
			wantKind = map[byte]field.Kind{'"': field.Text, '{': field.Object, '[': field.Array, 't': field.Bool, 'f': field.Bool, 'n': field.Null}[raw[0]]
			wantKind += field.Number * (1 - min(wantKind, 1))
		}
		if wantKind == field.Text {
			// encoding/json replaces what is not UTF-8; we keep it for the key.
			must(0, json.Unmarshal(raw, &wantText))
			gotText = string([]rune(gotText))
		}
		if got.Kind != wantKind || (raw != nil && gotText != wantText) {
			t.Fatalf("%q at %s: got kind %d %q, want kind %d %q", doc, path, got.Kind, gotText, wantKind, wantText)
		}
		if wantKind == field.Array {
			var elements []json.RawMessage
			must(0, json.Unmarshal(raw, &elements))
			count := 0
			for range Children(*got) {
				count++
			}
			if count != len(elements) {
				t.Fatalf("%q at %s: got %d elements, want %d", doc, path, count, len(elements))
			}
		}
	}
}

func newFuzzedScanner() *Scanner {
	p := field.NewTree(new(field.Arena))
	for _, path := range fuzzedPaths {
		p.Want(path)
	}
	return New(p)
}

var jsonSeeds = []string{
	`{"ts":1700000000123,"a":"user-004217","region":"eu-west-1","é":129.95,"trace":"0123456789abcdef0123456789abcdef"}`,
	`{"ts": -0.5e+10, "a": {"b": {"c": "x\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\ud83d"}}, "a.b.c": 1, "z": [true, false, null]}`,
	"\r\n{\n\t\"a\" : [ 1 , {\"b\" : [ ]} , { } ] ,\n\t\"\\u00e9\" : \"\xff\" ,\"a-rather-long-member-name\":12345678901234567890\n}\n",
	`{"ts":null,"a":true,"0":false,"é":-1}`,
	`{"a.b":{"c":1},"a":{"b.c":2},"a":null,"":{"ts":0}}`, `[[1],"two"]`, `"text"`, `12`, `{}`, ``,
}

// FuzzJSON scans two documents in turn, so that the guesses left by one meet the other.
func FuzzJSON(f *testing.F) {
	for i, doc := range jsonSeeds {
		f.Add([]byte(doc), []byte(doc))
		f.Add([]byte(doc), []byte(jsonSeeds[(i+1)%len(jsonSeeds)]))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s := newFuzzedScanner()
		for _, doc := range [][]byte{first, second, first, first} {
			agreeWithStandard(t, s, doc)
		}
	})
}

// Every byte value in every position covers each lane of the word-wide tests.
func TestScannerAgreesOnEveryOneByteChange(t *testing.T) {
	s, all := newFuzzedScanner(), newTwins()
	for _, seed := range jsonSeeds {
		doc := []byte(seed)
		for i, original := range doc {
			agreeWithStandard(t, s, doc[:i:i])
			agreeWithStandard(t, s, doc)
			all.forget()
			all.agree(t, doc)
			for b := range 256 {
				doc[i] = byte(b)
				valid := json.Valid(doc)
				for name, s := range all.eachOnItsWay {
					if bad := s.Document(doc); valid != (bad == nil) {
						t.Fatalf("%q: encoding/json says valid is %t, %s says %v", doc, valid, name, bad)
					}
				}
			}
			doc[i] = original
		}
	}
}
