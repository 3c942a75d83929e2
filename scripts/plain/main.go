// Command plain holds two rules of style that golangci-lint has no linter for. It takes Go files, and
// exits with 1 if one of them breaks a rule.
//
//   - The header of an if holds a statement only if the condition tests what that statement gives.
//   - No assignment sets three things at once, unless one call returns them all.
package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"slices"
)

const (
	hiddenStatement = "the condition does not test this statement: put it on a line of its own"
	packedStatement = "this sets three or more things at once: give each a line"
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	files := token.NewFileSet()
	broken := false
	for _, path := range flag.Args() {
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			log.Fatal(err)
		}
		for _, found := range check(file) {
			fmt.Printf("%s: %s\n", files.Position(found.at), found.rule)
			broken = true
		}
	}
	if broken {
		os.Exit(1)
	}
}

type finding struct {
	at   token.Pos
	rule string
}

func check(file *ast.File) (findings []finding) {
	for node := range ast.Preorder(file) {
		switch statement := node.(type) {
		case *ast.IfStmt:
			if statement.Init != nil && !tests(statement.Cond, statement.Init) {
				findings = append(findings, finding{statement.Init.Pos(), hiddenStatement})
			}
		case *ast.AssignStmt:
			if len(statement.Rhs) >= 3 {
				findings = append(findings, finding{statement.Pos(), packedStatement})
			}
		}
	}
	return findings
}

// tests reports whether a condition looks at every value that a statement sets.
// The results of one call count as one value.
func tests(condition ast.Expr, statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	tested := func(target ast.Expr) bool { return mentions(condition, target) }
	if len(assignment.Rhs) == 1 {
		return slices.ContainsFunc(assignment.Lhs, tested)
	}
	return !slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool { return !tested(target) })
}

func mentions(condition, target ast.Expr) bool {
	for node := range ast.Preorder(condition) {
		if part, ok := node.(ast.Expr); ok && types.ExprString(part) == types.ExprString(target) {
			return true
		}
	}
	return false
}
