package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

// apicurioPath cuts a URL before the path of Apicurio's own API, or of its imitation of Confluent's.
var apicurioPath = regexp.MustCompile(`^(.*)/apis/(registry|ccompat)/v\d+$`)

var errTwoSchemas = errors.New("the record does not say whether that is a globalId or a contentId, and Apicurio has different schemas for the two; " +
	"set SCHEMA_REGISTRY_IDS to what its serializer has as apicurio.registry.use-id, which by default is globalId in Apicurio 2 and contentId in Apicurio 3")

// apicurio asks Apicurio's own API, the only one that knows both kinds of its ids.
type apicurio struct {
	// urls are those of that API. compatible is set if the user gave those of Confluent's.
	urls       []string
	compatible bool
	client     *http.Client
	options    Options
}

// findApicurio returns nil unless every URL is Apicurio's.
func findApicurio(urls []string, client *http.Client, o Options) *apicurio {
	a := &apicurio{client: client, options: o}
	for _, address := range urls {
		parts := apicurioPath.FindStringSubmatch(address)
		if parts == nil {
			return nil
		}
		if parts[2] == "ccompat" {
			a.compatible = true
			address = parts[1] + "/apis/registry/v2" // Apicurio 3 serves this one too.
		}
		a.urls = append(a.urls, address)
	}
	return a
}

// serves leaves to Confluent's API what that has always answered.
func (a *apicurio) serves(id format.SchemaID) bool {
	if a == nil {
		return false
	}
	numberIsSettled := a.options.Numbering != format.ConfluentID && id.Number > 0
	return !a.compatible || id.Numbering != format.ConfluentID || numberIsSettled
}

func (a *apicurio) fetch(ctx context.Context, id format.SchemaID) (format.Schema, error) {
	if id.Latest {
		// A subject is only a hint about keys, so one that may not be seen must not stall the job.
		_, err := a.get(ctx, "/groups/default/artifacts/"+url.PathEscape(id.Subject))
		if answer, refused := errors.AsType[*sr.ResponseError](err); refused && isFinal(answer) {
			err = format.ErrNoSchema
		}
		return format.Schema{}, err
	}
	path, text, err := a.find(ctx, id)
	if err != nil {
		return format.Schema{}, err
	}
	whole := format.Schema{Format: formatOfText(text), Text: text}
	if whole.Format != format.JSON {
		err = a.addImports(ctx, &whole, path, new([]reference))
	}
	return whole, err
}

// find returns a schema's text, and the path at which it is.
func (a *apicurio) find(ctx context.Context, id format.SchemaID) (path, text string, err error) {
	numbering := id.Numbering
	if numbering != format.GlobalID && numbering != format.ContentID {
		numbering = a.options.Numbering
	}
	var paths []string
	if numbering != format.ContentID {
		paths = append(paths, fmt.Sprint("/ids/globalIds/", id.Number))
	}
	if numbering != format.GlobalID {
		paths = append(paths, fmt.Sprint("/ids/contentIds/", id.Number))
	}
	for _, candidate := range paths {
		found, err := a.get(ctx, candidate)
		switch {
		case isAbsent(err):
		case err != nil:
			return "", "", err
		case path != "" && string(found) != text:
			return "", "", errTwoSchemas
		default:
			path, text = candidate, string(found)
		}
	}
	if path == "" {
		return "", "", format.ErrNoSchema
	}
	return path, text, nil
}

var absence = regexp.MustCompile(`"name"\s*:\s*"(?:Artifact|Content|Version)NotFoundException"`)

// isAbsent tells Apicurio's word from a bare 404, which may come from a proxy or a wrong URL.
func isAbsent(err error) bool {
	answer, refused := errors.AsType[*sr.ResponseError](err)
	return refused && answer.StatusCode == http.StatusNotFound && absence.Match(answer.Raw)
}

// formatOfText is needed because a schema that is fetched by its content comes without its type.
func formatOfText(text string) format.Format {
	if !json.Valid([]byte(text)) {
		return format.Protobuf
	}
	var marks struct {
		Dialect string `json:"$schema"`
		Type    any
	}
	_ = json.Unmarshal([]byte(text), &marks) // Avro may be a name or a union too.
	if marks.Dialect != "" || marks.Type == "object" {
		return format.JSON
	}
	return format.Avro
}

type reference struct{ GroupID, ArtifactID, Version, Name string }

// addImports adds each reference of the schema at a path after its own.
func (a *apicurio) addImports(ctx context.Context, to *format.Schema, path string, seen *[]reference) error {
	listed, err := a.get(ctx, path+"/references")
	if answer, refused := errors.AsType[*sr.ResponseError](err); refused && answer.StatusCode == http.StatusNotFound && !isAbsent(err) {
		return nil // Apicurio has no references before 2.2.
	}
	if err != nil {
		return err
	}
	var references []reference
	if json.Unmarshal(listed, &references) != nil {
		return errNotRegistry
	}
	for _, ref := range references {
		// Apicurio's serializer lists these whether they are used or not, and they are built in.
		if slices.Contains(*seen, ref) || strings.HasPrefix(ref.Name, "google/protobuf/") {
			continue
		}
		*seen = append(*seen, ref)
		if err := a.addImport(ctx, to, ref, seen); err != nil {
			return err
		}
	}
	return nil
}

func (a *apicurio) addImport(ctx context.Context, to *format.Schema, ref reference, seen *[]reference) error {
	path := fmt.Sprintf("/groups/%s/artifacts/%s/versions/%s", url.PathEscape(cmp.Or(ref.GroupID, "default")), url.PathEscape(ref.ArtifactID), url.PathEscape(ref.Version))
	content := path
	if strings.HasSuffix(a.urls[0], "/v3") {
		content += "/content"
	}
	text, err := a.get(ctx, content)
	if err != nil {
		return err
	}
	if len(*seen) > maxReferences || size(*to)+len(text) > maxSchemaBytes {
		return errTooLarge
	}
	if err := a.addImports(ctx, to, path, seen); err != nil {
		return err
	}
	to.Imports = append(to.Imports, format.Import{Name: ref.Name, Text: string(text)})
	return nil
}

// get asks one address after the other, until one answers. A refusal is a *sr.ResponseError.
func (a *apicurio) get(ctx context.Context, path string) (body []byte, err error) {
	for _, base := range a.urls {
		body, err = a.getFrom(ctx, base+path)
		if _, unreached := errors.AsType[*url.Error](err); !unreached {
			break
		}
	}
	return body, err
}

func (a *apicurio) getFrom(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "tidemark")
	if err := a.options.authorize(request); err != nil {
		return nil, err
	}
	answer, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	switch {
	case err != nil:
		return nil, err
	case answer.StatusCode != http.StatusOK:
		return nil, &sr.ResponseError{Method: http.MethodGet, URL: address, StatusCode: answer.StatusCode, Raw: body}
	case len(body) == 0 || strings.HasPrefix(answer.Header.Get("Content-Type"), "text/html"):
		// A proxy's login page must not pass for a schema that does not compile, which would make records invalid.
		return nil, errNotRegistry
	default:
		return body, nil
	}
}
