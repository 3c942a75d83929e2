package reads_test

import (
	"bytes"
	"errors"
	"net/url"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/reads"
	"github.com/tidemark-stream/tidemark/internal/sim"
)

func TestKeyOfSeveralFieldsIsThatOfItsEvents(t *testing.T) {
	job := sim.Load(t, "KEY_FIELDS=shop, user")
	decoder, err := event.NewDecoder(job.Event)
	if err != nil {
		t.Fatal(err)
	}
	for query, value := range map[string]string{
		"key.shop=a%26b&key.user=42": `{"ts":1,"shop":"a&b","user":42}`,
		"key.user=&key.shop=null":    `{"ts":1,"shop":"null","user":""}`,
		"key.shop=a&null=key.user":   `{"ts":1,"shop":"a"}`,
	} {
		var batch event.Batch
		decoder.DecodeBatch([]event.Record{{Value: []byte(value)}}, 1, &batch)
		parameters, _ := url.ParseQuery(query)
		request, err := reads.NewParser(job).Parse(parameters, 1)
		if err != nil || !bytes.Equal(request.Key, batch.Events[0].Key) {
			t.Errorf("%s: got the key %q (%v), want %q", query, request.Key, err, batch.Events[0].Key)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("key.a=1&key.b=2&at=2026-03-14T10:05:00Z&window=1h&max_age=5s")
	f.Add("null=key.a&null=key.b&at=2026-03-14 10:05:00 01:00")
	parser := reads.NewParser(sim.Load(f, "KEY_FIELDS=a, b", "WINDOW_SIZE=1h,1d"))
	f.Fuzz(func(t *testing.T, query string) {
		parameters, _ := url.ParseQuery(query)
		_, err := parser.Parse(parameters, 0)
		if refusal, ok := errors.AsType[reads.Refusal](err); err != nil && (!ok || refusal.Status != reads.BadRequest) {
			t.Fatalf("got %#v", err)
		}
	})
}
