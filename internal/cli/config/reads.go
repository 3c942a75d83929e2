package config

import (
	"net"

	"github.com/tidemark-stream/tidemark/internal/core/assign"
	"github.com/tidemark-stream/tidemark/internal/shell/serve"
)

// loadReads opens the token's file only for a command that runs where the job does.
func (l *loader) loadReads(c *Config, open bool) {
	if isOff(l.ReadAddr) {
		l.ignore("READ_ADDR=off", "READ_TOKEN", "READ_TOKEN_FILE")
		return
	}
	address, ok := parseListenAddress(l.ReadAddr)
	if !ok {
		l.refuse("READ_ADDR", "%q is neither an address such as 127.0.0.1:9311, nor off", l.ReadAddr)
		return
	}
	c.ReadAddr = address
	// Any key may be asked for.
	c.Standbys = assign.All
	c.ReadToken = l.secret("READ_TOKEN", open)

	host, port, _ := net.SplitHostPort(address) // It has been parsed.
	if open && !l.hasSecret("READ_TOKEN") && !serve.IsLoopback(host) {
		l.refuse("READ_TOKEN", "set it or %[1]sREAD_TOKEN_FILE, since other machines can reach %[1]sREAD_ADDR=%[2]s; "+
			"to answer this machine or pod alone, set %[1]sREAD_ADDR=127.0.0.1:%[3]s", Prefix, address, port)
	}
	httpHost, httpPort, _ := net.SplitHostPort(c.HTTPAddr)
	sameHost := host == httpHost || host == "" || httpHost == ""
	if sameHost && port == httpPort && port != "0" {
		l.refuse("READ_ADDR", "port %s is that of %sHTTP_ADDR, which shows no keys; give reads a port of their own, such as 9311", port, Prefix)
	}
}
