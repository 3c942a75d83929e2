// Package rebuild computes a job's open windows anew from its input, with other settings.
//
// Three times order the work:
//
//	      AfterMs            ClosedMs           watermark
//	─────────┼───────────────────┼──────────────────┼────────→ a window's end
//	left alone   closed: compared    fired at the switch,  open
//	             by package reprocess  and compared then
//
// The job writes no window up to ClosedMs any more, so those can be compared while
// it runs. The rest is built into one query for each new shard, which fires nothing
// past ClosedMs until the job is held and its results can no longer change.
package rebuild

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A Job is what is stored of the job that is to be rebuilt, at one time.
type Job struct {
	// Spec has its windows and shards, and little else.
	Spec *spec.Spec
	// Stages has an entry for each of Places(Spec).
	Stages map[status.Place]Stored
	// FirstSessionMs is where its earliest unclosed session starts, or watermark.End.
	FirstSessionMs int64
}

// Stored is a stage's last commit.
type Stored struct {
	*state.Checkpoint
	Inputs []state.Input
}

// Places lists a job's stages.
func Places(job *spec.Spec) (places []status.Place) {
	for shard := range job.Shards {
		places = append(places, status.Place{Kind: status.Windows, Shard: shard})
		if job.Routed() {
			places = append(places, status.Place{Kind: status.Router, Shard: shard})
		}
	}
	return places
}

func readsInput(job *spec.Spec, at status.Place) bool {
	return at.Kind == status.Router || !job.Routed()
}

// NoState is the error of a job that has not stored the state of every stage.
func NoState(job *spec.Spec) error {
	return fmt.Errorf("%s holds no state of the job %s, or not of every shard, so there is nothing to rebuild: run the job first. "+
		"If it has run, give this command its TIDEMARK_APP_ID and TIDEMARK_RESULTS_TOPIC", job.StateTopic, job.AppID)
}

// Accept refuses a stage's checkpoint that cannot be rebuilt with some settings.
func Accept(c *state.Checkpoint, job *spec.Spec) error {
	const inputTopic = spec.Prefix + "INPUT_TOPIC"
	switch {
	case c == nil:
		return NoState(job)
	case c.Format == 1:
		return errors.New("the state is in the format of the first release: run the job with this release first, which brings it up to date")
	case c.AppID != job.AppID:
		return fmt.Errorf("%s holds the state of %s, not of %s: give this command the job's TIDEMARK_APP_ID", job.StateTopic, c.AppID, job.AppID)
	case c.Meaning[inputTopic] != job.Meaning()[inputTopic]:
		return fmt.Errorf("the job reads %s, and a rebuild cannot change the input topics. Change %s back, or use the handover of docs/scaling.md",
			c.Meaning[inputTopic], inputTopic)
	case c.FinishedAtMs != 0 || c.WatermarkMs == watermark.End:
		return errors.New("the job has ended with TIDEMARK_STOP_AT=end, so it has no open window: `tidemark reprocess` corrects the closed ones")
	case job.Event.TimeField == event.Clock:
		return errors.New("TIDEMARK_TIME_FIELD=clock is the time at which the job reads an event, which the input does not keep, so its windows cannot be rebuilt: " +
			"use the handover of docs/scaling.md")
	}
	return nil
}

// First returns the checkpoint that speaks for the job's settings.
func (j *Job) First() *state.Checkpoint {
	return j.Stages[status.Place{Kind: status.Windows}].Checkpoint
}

// Read returns how far the job has read each partition of the input.
func (j *Job) Read() map[stage.Partition]state.Input {
	read := map[stage.Partition]state.Input{}
	for at, stored := range j.Stages {
		for _, in := range stored.Inputs {
			if readsInput(j.Spec, at) {
				read[stage.Partition{Topic: in.Topic, Partition: in.Partition}] = in
			}
		}
	}
	return read
}

// Evidence returns what the stages have learnt of the input's framing.
func (j *Job) Evidence() (evidence []map[string]uint16) {
	for _, at := range Places(j.Spec) {
		evidence = append(evidence, j.Stages[at].Evidence)
	}
	return evidence
}

// SawEvents reports whether the job has ever read an event with a time.
func (j *Job) SawEvents() bool {
	for _, stored := range j.Stages {
		if stored.NewestMs != nil || stored.WatermarkMs != watermark.None {
			return true
		}
	}
	return false
}

// closedMs returns the time up to which every shard has closed its windows, or watermark.None.
func (j *Job) closedMs() int64 {
	ms := watermark.End
	for at, stored := range j.Stages {
		if at.Kind == status.Windows {
			ms = min(ms, stored.ClosedMs())
		}
	}
	if ms <= watermark.None/2 { // None, less the allowed lateness
		return watermark.None
	}
	return ms
}

// watermarkMs returns the least watermark of the stages that read the input.
func (j *Job) watermarkMs() int64 {
	ms := watermark.End
	for at, stored := range j.Stages {
		if readsInput(j.Spec, at) {
			ms = min(ms, stored.WatermarkMs)
		}
	}
	return ms
}

// publishedMs returns the greatest watermark that the job's readers may have been promised.
func (j *Job) publishedMs() int64 {
	ms := watermark.None
	for at, stored := range j.Stages {
		if j.Spec.PublishWatermarks && at.Kind == status.Windows {
			ms = max(ms, stored.WatermarkMs)
		}
	}
	return ms
}

// sharesTimes reports whether some settings give every record the time that it had in the job.
func (j *Job) sharesTimes(job *spec.Spec) bool {
	was, now := j.First().Meaning, job.Meaning()
	inputZone := func(of map[string]string) string {
		return cmp.Or(of[spec.Prefix+"INPUT_TIME_ZONE"], of[spec.Prefix+"TIME_ZONE"])
	}
	for _, name := range []string{spec.Prefix + "TIME_FIELD", spec.Prefix + "TIME_FORMAT"} {
		if was[name] != now[name] {
			return false
		}
	}
	return inputZone(was) == inputZone(now)
}
