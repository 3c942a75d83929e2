package rebuild

import (
	"maps"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// This file gives each stage the state that it goes on from.

// noGenerator names the generator of watermarks that a stage keeps, while its own generators start anew.
const noGenerator = "rebuilt"

// keepsPlacement reports whether every shard reads the same partitions as before, and has their keys.
func (b *Build) keepsPlacement() bool {
	old := b.Stored.Spec
	return old.Shards == b.Spec.Shards && !old.Routed() && !b.Spec.Routed()
}

func (b *Build) watermarkMs(shard int) int64 {
	ms := b.Stored.watermarkMs()
	if b.keepsPlacement() {
		ms = b.Stored.Stages[status.Place{Kind: status.Windows, Shard: shard}].WatermarkMs
	}
	return max(ms, b.leastWatermarkMs)
}

// Replaced returns the stored settings that differ from some new ones.
func (j *Job) Replaced(job *spec.Spec) map[string]string {
	was, now := j.First().Job, job.Job()
	replaced := maps.Clone(was)
	for name := range now {
		replaced[name] = was[name]
	}
	maps.DeleteFunc(replaced, func(name, value string) bool { return now[name] == value })
	return replaced
}

// Placeholder saves an empty state with the job's present settings, for a stage that it does not have yet.
func (j *Job) Placeholder(log *state.Writer) {
	first := j.First()
	c := &log.Checkpoint
	c.AppID = first.AppID
	c.Meaning = first.Meaning
	c.Job = first.Job
	c.WatermarkMs = watermark.None
	log.Save(nil)
}

// Save writes the state of a stage after Fire, and returns its checkpoint and its
// offsets. A stage that the job no longer has gets an empty state, which tells its replicas to stand by.
// parcelEnds has the end of each partition of the repartition topic.
func (b *Build) Save(at status.Place, log *state.Writer, topics stage.Topics, parcelEnds map[int32]int64) (checkpoint []byte, inputs []state.Input) {
	job := b.Spec
	c := &log.Checkpoint
	c.AppID = job.AppID
	c.Meaning = job.Meaning()
	c.Job = job.Job()
	c.Writer = state.RespectsHolds
	c.Rebuilds = b.Stored.First().Rebuilds + 1
	c.Replaced = b.Stored.Replaced(job)
	if len(c.Replaced) == 0 {
		// The command was run again, and the replicas that it sent to stand by may still be there.
		c.Replaced = b.Stored.First().Replaced
	}
	c.Generator = noGenerator
	c.WatermarkMs = watermark.None
	c.SetColumns(job.Columns)
	if at.Shard >= job.Shards || at.Kind == status.Router && !job.Routed() {
		return log.Save(nil), nil
	}

	c.WatermarkMs = b.watermarkMs(at.Shard)
	if newestMs := b.Input.NewestMs(); newestMs != watermark.None {
		c.NewestMs = &newestMs
	}
	if job.Shards > 1 && !job.Routed() {
		c.InputPartitions = topics[job.InputTopics[0]].Partitions
	}
	assigned := stage.Assigned(job, at, topics)
	if readsInput(job, at) {
		inputs = b.continueInputs(c, assigned)
	} else {
		inputs = skipParcels(assigned, topics, parcelEnds)
	}
	if at.Kind == status.Router {
		return log.Save(inputs), inputs
	}
	return log.Save(inputs, b.queries[at.Shard].Sections()...), inputs
}

// continueInputs returns some partitions as far as the job has read them. They keep
// their watermarks, unless the new settings give their events other times.
func (b *Build) continueInputs(c *state.Checkpoint, assigned []stage.Partition) (inputs []state.Input) {
	c.Evidence = b.Input.Evidence()
	keepsWatermarks := b.Stored.SawEvents() && b.Stored.sharesTimes(b.Spec)
	read := b.Stored.Read()
	for _, at := range assigned {
		in, isRead := read[at]
		if !isRead {
			continue // The stage finds a new partition itself.
		}
		if !keepsWatermarks {
			extent := slices.IndexFunc(b.Extents, func(e complete.Extent) bool { return e.Topic == at.Topic && e.Partition == at.Partition })
			in.Watermark = b.Input.Tracker().AppendInput(nil, extent)
		}
		in.StopOffset = -1
		inputs = append(inputs, in)
	}
	if keepsWatermarks {
		c.Generator = b.Stored.generator()
	}
	return inputs
}

// generator returns the kind of generator that all the stored partitions have, or noGenerator.
func (j *Job) generator() string {
	kinds := map[string]bool{}
	var last string
	for at, stored := range j.Stages {
		if readsInput(j.Spec, at) {
			last = stored.Generator
			kinds[last] = true
		}
	}
	if len(kinds) > 1 {
		return noGenerator
	}
	return last
}

func skipParcels(assigned []stage.Partition, topics stage.Topics, ends map[int32]int64) (inputs []state.Input) {
	tracker := watermark.NewTracker(watermark.Config{NewGenerator: watermark.Punctuated})
	noWatermark := tracker.AppendInput(nil, tracker.Add())
	for _, at := range assigned {
		inputs = append(inputs, state.Input{
			Topic: at.Topic, TopicID: topics[at.Topic].ID, Partition: at.Partition, Offset: ends[at.Partition], Epoch: -1, StopOffset: -1, Watermark: noWatermark,
		})
	}
	return inputs
}
