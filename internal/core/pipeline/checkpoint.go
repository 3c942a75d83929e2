package pipeline

import (
	"fmt"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Save writes what changed to a log on which Begin was called, and returns the
// checkpoint. inputs says how far each input has been read; Save adds the watermarks.
func (p *Pipeline) Save(log *state.Writer, inputs []state.Input) (checkpoint []byte) {
	for i := range inputs {
		inputs[i].Watermark = p.tracker.AppendInput(inputs[i].Watermark[:0], i)
	}
	c := &log.Checkpoint
	c.WatermarkMs, c.Generator = p.tracker.Watermark(), p.generator()
	c.Evidence = p.decoder.Evidence().Save()
	if p.newestMs != watermark.None {
		c.NewestMs = new(p.newestMs)
	}
	return p.target.Save(log, inputs)
}

func (p *Pipeline) generator() string {
	switch {
	case p.parcels != nil:
		return "routers"
	case p.spec.Watermark.NewGenerator != nil:
		return "custom"
	}
	return string(p.spec.Watermark.Kind)
}

// Restore fills a new pipeline with the state and the watermark of a
// checkpoint. It returns the inputs, for RestoreInput.
func (p *Pipeline) Restore(log *state.Reader, records iter.Seq[state.Record]) ([]state.Input, error) {
	if err := p.target.Restore(log, records); err != nil {
		return nil, err
	}
	c := log.Checkpoint()
	p.decoder.Evidence().Restore(c.Evidence)
	p.tracker.Resume(c.WatermarkMs)
	if c.NewestMs != nil {
		p.SawTime(*c.NewestMs)
	}
	return log.Inputs()
}

// RestoreInput gives an input the watermark that it had in a checkpoint.
func (p *Pipeline) RestoreInput(input int, saved state.Input, in *state.Checkpoint) error {
	if err := p.tracker.RestoreInput(input, saved.Watermark, in.Generator == p.generator()); err != nil {
		return fmt.Errorf("%w: %w", state.ErrDamaged, err)
	}
	p.SawTime(p.tracker.Newest(input))
	return nil
}
