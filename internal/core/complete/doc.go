// Package complete reads a job's input as a complete log, in which no event is
// late, and judges whether retention has left it whole.
package complete
