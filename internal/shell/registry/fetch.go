package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

const (
	requestTimeout = 10 * time.Second
	// fetchTimeout is for a schema with all its references, as are the limits.
	fetchTimeout   = 2 * time.Minute
	maxReferences  = 1000
	maxSchemaBytes = 16 << 20
)

var (
	errTooLarge    = fmt.Errorf("it has more than %d references or %d MiB", maxReferences, maxSchemaBytes>>20)
	errNotRegistry = errors.New("the answer is not a schema registry's; check SCHEMA_REGISTRY_URL")
)

var formats = map[sr.SchemaType]format.Format{sr.TypeAvro: format.Avro, sr.TypeProtobuf: format.Protobuf, sr.TypeJSON: format.JSON}

func (c *Client) fetch(id format.SchemaID) (schema format.Schema, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	if c.apicurio.serves(id) {
		schema, err = c.apicurio.fetch(ctx, id)
	} else {
		schema, err = c.fetchFromConfluent(ctx, id)
	}
	switch {
	case err == nil:
		return schema, nil
	case errors.Is(err, format.ErrNoSchema):
		return format.Schema{}, err
	default:
		return format.Schema{}, fmt.Errorf("cannot fetch schema %s: %w", id, explain(err))
	}
}

func (c *Client) fetchFromConfluent(ctx context.Context, id format.SchemaID) (format.Schema, error) {
	found, err := c.find(ctx, id)
	if err == nil && found.Schema.Schema == "" {
		err = errNotRegistry
	}
	whole := format.Schema{Format: formats[found.Type], Text: found.Schema.Schema}
	if err == nil && whole.Format != format.JSON && !id.Latest {
		err = c.addImports(ctx, &whole, found, new([]sr.SchemaReference))
		whole.Encrypted = encryptedFields(&found.Schema, whole)
	}
	return whole, err
}

func (c *Client) find(ctx context.Context, id format.SchemaID) (found sr.SubjectSchema, err error) {
	switch {
	case id.Latest:
		found, err = c.api.SchemaByVersion(ctx, id.Subject, -1)
	case id.GUID != [16]byte{}:
		found, err = c.api.SchemaByGUID(ctx, id.String())
	default:
		err = c.api.Do(sr.WithParams(ctx, sr.Subject(id.Subject)), http.MethodGet, fmt.Sprint("/schemas/ids/", id.Number), nil, &found)
	}
	answer, refused := errors.AsType[*sr.ResponseError](err)
	switch {
	case !refused:
		return found, err
	case id.Latest && isFinal(answer):
		// A subject is only a hint about keys, so one that may not be seen must not stall the job.
		return found, format.ErrNoSchema
	case !id.Latest && id.Subject != "" && (answer.StatusCode == http.StatusNotFound || answer.StatusCode == http.StatusForbidden):
		// A schema need not be under its topic's subject, and some registries then deny it.
		id.Subject = ""
		return c.find(ctx, id)
	case answer.ErrorCode == sr.ErrSchemaNotFound.Code:
		// A bare 404 may come from a proxy or a wrong URL, and proves nothing.
		return found, format.ErrNoSchema
	}
	return found, err
}

// isFinal reports a refusal that asking again would not change.
func isFinal(answer *sr.ResponseError) bool {
	return answer.StatusCode < http.StatusInternalServerError && answer.StatusCode != http.StatusTooManyRequests
}

// addImports adds each reference after its own.
func (c *Client) addImports(ctx context.Context, to *format.Schema, parent sr.SubjectSchema, seen *[]sr.SchemaReference) error {
	for _, ref := range parent.References {
		ref.Subject = inContextOf(parent.Subject, ref.Subject)
		if slices.Contains(*seen, ref) {
			continue
		}
		*seen = append(*seen, ref)
		// A schema that others use may be soft-deleted, and is still needed.
		found, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
		if err != nil {
			return err
		}
		if len(*seen) > maxReferences || size(*to)+len(found.Schema.Schema) > maxSchemaBytes {
			return errTooLarge
		}
		if err := c.addImports(ctx, to, found, seen); err != nil {
			return err
		}
		to.Imports = append(to.Imports, format.Import{Name: ref.Name, Text: found.Schema.Schema})
	}
	return nil
}

// inContextOf gives a subject that names no context that of its parent, as in ":.eu:orders-value".
func inContextOf(parent, subject string) string {
	rest, qualified := strings.CutPrefix(parent, ":.")
	name, _, _ := strings.Cut(rest, ":")
	if !qualified || strings.HasPrefix(subject, ":.") {
		return subject
	}
	return ":." + name + ":" + subject
}
