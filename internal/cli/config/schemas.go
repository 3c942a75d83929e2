package config

import (
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/shell/registry"
)

// loadSchemas comes after everything that names a field, since it ends by
// trying the decoder.
func (l *loader) loadSchemas(c *Config) {
	if l.RegistryURL != "" {
		if c.Registry = l.loadRegistry(); c.Registry != nil {
			c.Event.Registry = c.Registry
			c.Event.Apicurio = c.Registry.IsApicurio()
		}
	}
	o := &c.Event
	switch {
	case o.Decode != nil:
		l.refuseFormat()
	case o.Format != format.Avro && o.Format != format.Protobuf:
		if l.sound("FORMAT") {
			l.onlyFor("SCHEMA_FILE", "FORMAT", l.Format, "avro or protobuf")
		}
	case l.SchemaFile != "":
		var err error
		o.Schema, err = registry.ReadFile(l.SchemaFile)
		o.Message = l.SchemaMessage
		l.check("SCHEMA_FILE", err)
	case l.RegistryURL == "":
		l.refuse("FORMAT", "%s needs %sSCHEMA_REGISTRY_URL or %[2]sSCHEMA_FILE", o.Format, Prefix)
	}
	if l.sound("FORMAT", "SCHEMA_FILE") {
		l.check("FRAMING", o.CheckFraming())
	}
	if l.sound("FORMAT", "FRAMING", "SCHEMA_FILE", "UNNEST", "LOOKUP") && (l.RegistryURL == "" || c.Registry != nil) {
		if _, err := event.NewDecoder(*o); err != nil {
			l.refuse(pick(o.Schema != nil, "SCHEMA_FILE", "FORMAT"), "%s", strings.TrimPrefix(err.Error(), "SCHEMA_FILE "))
		}
	}
}

// refuseFormat is for a Go program that reads payloads itself.
func (l *loader) refuseFormat() {
	for _, name := range []string{"FORMAT", "FRAMING", "SCHEMA_FILE"} {
		if l.isSet(name) {
			l.refuse(name, "cannot go with the program's own decoder; unset this")
		}
	}
}

var numberings = map[string]format.Numbering{"globalid": format.GlobalID, "contentid": format.ContentID}

// loadRegistry returns nil if it has reported a problem.
func (l *loader) loadRegistry() *registry.Client {
	const stem = "SCHEMA_REGISTRY_"
	before := len(l.problems)
	o := registry.Options{URL: l.RegistryURL, Password: l.secret(stem+"PASSWORD", true), Token: l.secret(stem+"TOKEN", true)}
	o.Numbering = numberings[strings.ToLower(l.RegistryIDs)]
	o.LogicalCluster = l.RegistryCluster
	o.IdentityPool = l.RegistryIdentityPool
	o.Username, _ = l.secret(stem+"USERNAME", true).Read() // secret has reported any error, as loadTLS does.
	o.TLS, _ = l.loadTLS(stem, true).Config()
	switch hasUser := l.hasSecret(stem + "USERNAME"); {
	case hasUser && l.hasSecret(stem+"TOKEN"):
		l.refuse(stem+"TOKEN", "set this or %s%sUSERNAME, not both", Prefix, stem)
	case !hasUser && l.hasSecret(stem+"PASSWORD"):
		l.refuse(stem+"USERNAME", "required with %s%sPASSWORD", Prefix, stem)
	}
	client, err := registry.New(o)
	l.check(stem+"URL", err)
	if err == nil && o.Numbering != format.ConfluentID && !client.IsApicurio() {
		l.refuse(stem+"IDS", "is for Apicurio, whose %s%sURL ends in /apis/registry/v2; correct that, or unset this", Prefix, stem)
	}
	if len(l.problems) > before {
		return nil
	}
	return client
}
