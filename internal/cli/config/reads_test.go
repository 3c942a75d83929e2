package config

import (
	"strings"
	"testing"
)

func TestReadsNeedATokenUnlessOnLoopback(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                 "",
		"READ_ADDR=OFF":                    "",
		"READ_ADDR=127.0.0.1:9311":         "127.0.0.1:9311",
		"READ_ADDR=http://LocalHost:9311/": "localhost:9311",
		"READ_ADDR=[::1]:9311":             "[::1]:9311",
		"READ_ADDR=9311|READ_TOKEN=a #b":   ":9311",
	} {
		equal(t, settings, mustLoad(t, settings).ReadAddr, want)
	}
	token, _ := mustLoad(t, "READ_ADDR=:9311|READ_TOKEN=a #b").ReadToken.Read()
	equal(t, "the token", token, "a #b")

	for settings, want := range map[string]string{
		"READ_ADDR=:9311":                                "READ_TOKEN: set it or TIDEMARK_READ_TOKEN_FILE",
		"READ_ADDR=9311":                                 "READ_ADDR=127.0.0.1:9311",
		"READ_ADDR=0.0.0.0:9311":                         "READ_TOKEN: set it or TIDEMARK_READ_TOKEN_FILE",
		"READ_ADDR=localhost.example.com:9311":           "READ_TOKEN: set it or TIDEMARK_READ_TOKEN_FILE",
		"READ_ADDR=true":                                 "is neither an address",
		"READ_ADDR=127.0.0.1:9310":                       "a port of their own",
		"READ_ADDR=:9311|READ_TOKEN_FILE=missing":        "READ_TOKEN_FILE: ",
		"READ_ADDR=:9311|READ_TOKEN=a|READ_TOKEN_FILE=b": "not both",
	} {
		if _, err := Load(environ(settings), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
