// Package complete reads a job's input as a complete log, in which no event is
// late, and judges whether retention has left it whole.
//
// The last record of a log may belong to its first window, so no watermark can
// be trusted as it is read. A first read, the survey, therefore collects the
// stragglers: the events that are far behind their partition. Later reads merge
// the partitions and put each straggler in before the watermark passes it. The
// job's own query can then fire and forget as it goes, in the memory of a live job.
package complete
