package pipeline

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/internal/core/watch"
)

// FirstInvalid begins the warning of the first record that is invalid for a reason.
const FirstInvalid = "an invalid record"

// warnings holds what the user should be told, each kind once.
type warnings struct {
	given   map[string]bool
	pending []string
}

// first reports whether a kind is new, so that a repeat costs no formatting.
func (w *warnings) first(kind string) bool {
	if w.given[kind] {
		return false
	}
	if w.given == nil {
		w.given = map[string]bool{}
	}
	w.given[kind] = true
	return true
}

func (w *warnings) add(sentence string) { w.pending = append(w.pending, sentence) }

// Warnings returns the warnings that are new since the last call. None holds a key or payload.
func (s *Source) Warnings() []string {
	for i := 0; s.spec.Watermark.Kind == spec.Percentile && i < len(s.inputs); i++ {
		generator, ok := s.tracker.Input(i).Generator.(interface{ CeilingBinds() bool })
		if ok && generator.CeilingBinds() && s.warnings.first("ceiling") {
			s.warnings.add(fmt.Sprintf(
				"the disorder of partition %d exceeds the ceiling of %s, so fewer than %v%% of its events arrive ahead of the watermark; raise TIDEMARK_MAX_OUT_OF_ORDERNESS",
				s.inputs[i].Partition, spec.FormatDuration(s.spec.Watermark.Bound), s.spec.Watermark.Percentile))
		}
	}
	fresh := s.warnings.pending
	s.warnings.pending = nil
	if s.parcels != nil {
		return fresh // the routers have seen the same records
	}
	return append(fresh, s.decoder.Warnings()...)
}

// Conclude has Warnings judge the records seen so far, few as they may be.
// Late and invalid ones are left to the caller's totals, unless hardly any is usable.
func (s *Source) Conclude() {
	for _, f := range s.Findings() {
		counted := f.Cause == status.LateEvents || f.Cause == status.InvalidRecords && f.Level != status.Failing
		if !counted && s.warnings.first(string(f.Cause)+f.Subject) {
			s.warnings.add(f.String())
		}
	}
}

// Findings judges all the records so far, for a command that reads them once.
func (s *Source) Findings() []verdict.Finding {
	tallies := s.Tallies()
	for i := range s.inputs {
		// Where Place is the caller's, the fates of the events that passed are not known here.
		tallies[i].Forwarded += s.watch.Passed(i) - tallies[i].Passed()
	}
	return verdict.Sample(s.spec, tallies, s.watch.Gaps(0), s.watch.Hints(0))
}

// Inspect lists the fields of a record. It is slow.
func (s *Source) Inspect(r *event.Record) []event.FieldValue { return s.decoder.Inspect(r) }

// Watch returns what the source knows of the fields that its events lack.
func (s *Source) Watch() *watch.Watch { return s.watch }

// Warnings adds those of the query to those of the source.
func (p *Pipeline) Warnings() []string { return append(p.Source.Warnings(), p.Query.Warnings()...) }

// TakeCounts returns what became of events and of results since the last call.
func (p *Pipeline) TakeCounts() status.Counts {
	counts := p.Source.TakeCounts()
	ofResults := p.Query.Counts
	p.Query.Counts = query.Counts{}
	counts.Withheld = ofResults.Withheld
	counts.Outranked = ofResults.Outranked
	counts.Unevaluated = ofResults.Unevaluated
	counts.Retractions = ofResults.Retractions
	counts.EmptyWindows = ofResults.EmptyWindows
	return counts
}
