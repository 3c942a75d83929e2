package pipeline

import (
	"fmt"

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
	c.Shares = p.watch.Save()
	if p.newestMs != watermark.None {
		c.NewestMs = new(p.newestMs)
	}
	return log.Save(inputs, p.Query.Sections()...)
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

// Resume has a new pipeline go on from the commit up to which its query has
// followed a log. It returns the inputs, for RestoreInput.
func (p *Pipeline) Resume(log *state.Reader) ([]state.Input, error) {
	c := log.Checkpoint()
	p.Query.Resume(c)
	p.decoder.Evidence().Restore(c.Evidence)
	p.watch.Restore(c.Shares)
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

// Evidence returns what the records have shown of their framing, as a checkpoint holds it.
func (s *Source) Evidence() map[string]uint16 { return s.decoder.Evidence().Save() }
