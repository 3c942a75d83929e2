package verdict

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/plural"
)

// awaitedCopy says which copy keeps the replica from being ready, if one does.
func (j *judge) awaitedCopy() string {
	for _, c := range j.Copies {
		if c.Awaited() {
			return fmt.Sprintf("the copy of shard %d is catching up, and has %s of state left to read", c.Shard, plural.Of(c.BehindRecords, "record"))
		}
	}
	return ""
}

// droppedCopies is no warning, since the job's results are as right and as prompt without them.
func (j *judge) droppedCopies() (findings []Finding) {
	for _, c := range j.Copies {
		if c.State != status.CopyDropped {
			continue
		}
		f := find(status.OK, status.StateLimit, "A copy was dropped",
			fmt.Sprintf("this replica has no room for its copy of shard %d, so it cannot answer reads of that shard, and would take longer to take it over", c.Shard),
			"raise TIDEMARK_MAX_STATE, together with the container's memory; no result is affected")
		findings = append(findings, f.about(fmt.Sprint("copy of shard ", c.Shard)))
	}
	return findings
}
