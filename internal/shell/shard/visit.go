package shard

import "github.com/tidemark-stream/tidemark/internal/core/stage"

// Visit calls look with the stage's state, which does not change during the call,
// and reports whether there was one. Where there is none only because a large
// commit is being applied, it also returns a channel that tells when to try again.
func (w *Worker) Visit(look func(stage.View)) (ok bool, retry <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	view, ok := w.stage.View()
	if ok {
		look(view)
		return true, nil
	}
	if w.stage.Settling() {
		return false, w.settled
	}
	return false, nil
}
