package jsonscan

// A choice decides when to draw outlines. They cost the same for every byte, which
// is more than skimming members that were guessed and less than scanning the others.
// Both ways fill the same values.
type choice struct {
	// kernel is nil where the processor has none.
	kernel kernel
	// steps is the values that were scanned one by one, less those that outlines would have been worth.
	steps int
	// outlines is how many documents are to be outlined before guessing has another try.
	outlines int
}

const (
	// An outline costs about fixedSteps, and one for each bytesPerStep.
	fixedSteps, bytesPerStep = 4, 32
	// Learning the guesses takes steps too, so only more than tooManySteps count.
	tooManySteps  = 512
	outlinesInRun = 8192
)

// wantsOutline is asked once for each document.
func (c *choice) wantsOutline(size int) bool {
	if c.steps > tooManySteps && c.kernel != nil {
		c.outlines = outlinesInRun
	}
	if c.outlines > 0 {
		c.outlines, c.steps = c.outlines-1, 0
		return true
	}
	c.saved(size)
	return false
}

// saved notes a document that has had no outline.
func (c *choice) saved(size int) { c.steps = max(c.steps, 0) - fixedSteps - size/bytesPerStep }
