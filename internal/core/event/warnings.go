package event

import "sync"

// warnings holds what a decoder and its forks have to say about the settings, each sentence once.
// Their number is bounded by the settings, since none holds anything of a record.
type warnings struct {
	mu      sync.Mutex
	said    map[string]bool
	pending []string
}

func (w *warnings) add(in setting, sentence string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sentence = "in TIDEMARK_" + in.name + ", " + sentence
	if w.said[sentence] {
		return
	}
	if w.said == nil {
		w.said = map[string]bool{}
	}
	w.said[sentence] = true
	w.pending = append(w.pending, sentence)
}

func (w *warnings) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	pending := w.pending
	w.pending = nil
	return pending
}
