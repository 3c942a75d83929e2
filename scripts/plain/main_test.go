package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestRules(t *testing.T) {
	for statement, want := range map[string]string{
		`if err := f(); err != nil {}`:       "",
		`if v, ok := m[k]; ok {}`:            "",
		`if s.n = f(); s.n > 0 {}`:           "",
		`if a, b := f(), g(); a != b {}`:     "",
		`a, b, c := f()`:                     "",
		`a, b = b, a`:                        "",
		`if f(); done {}`:                    hiddenStatement,
		`if n++; done {}`:                    hiddenStatement,
		`if s.n = f(); s.m > 0 {}`:           hiddenStatement,
		`if a, b = a+n, err; a > 0 {}`:       hiddenStatement,
		`if x {} else if n = f(); done {}`:   hiddenStatement,
		`s.first, s.second, third = 1, 2, 3`: packedStatement,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+statement+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, found := range check(file) {
			got += found.rule
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", statement, got, want)
		}
	}
}
