//go:build unix

// Package e2e tests the tidemark binary from outside: through its environment,
// its topics, its HTTP answers and signals. It imports nothing of the product,
// so what it expects cannot share a mistake with what it checks.
package e2e

import (
	"flag"
	"log"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so far more of them fit than there are cores.
	if err := flag.Set("test.parallel", "24"); err != nil {
		log.Fatal(err)
	}
	flag.Parse() // the command line overrides that
	os.Exit(m.Run())
}
