package verdict

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// follow traces a hold that other shards cause back to their input partition.
func (j *judge) follow(s *status.Stage, own *status.Hold) *status.Hold {
	if j.job.Shards == 1 || s.WatermarkMs == watermark.End || s.Role != status.Active {
		return own
	}
	kind, shard := s.Kind, s.Shard
	if j.job.Routed() && s.Kind == status.Windows {
		if own == nil || own.Cause == status.StateLimit || own.Cause == status.LeaderUnreachable || own.Cause == status.Backlog {
			return own
		}
		kind, shard = status.Router, s.Holder // its inputs are the routers
	}
	peers := slices.DeleteFunc(slices.Clone(j.Peers), func(p status.Peer) bool { return p.Kind != kind })
	if shard >= len(peers) {
		return own
	}
	awaited := peers[shard]
	if awaited.SilentMs <= silentAfterMs && awaited.Progress.SlowestMs == watermark.End {
		// It is idle, so it follows the slowest of the rest, or the leader if all are idle.
		for _, peer := range peers {
			best := awaited.Progress
			if peer.Progress.SlowestMs < best.SlowestMs || best.SlowestMs == watermark.End && peer.Progress.LeaderMs > best.LeaderMs {
				awaited = peer
			}
		}
	}
	if here := j.here(awaited.Place); here >= 0 && j.Stages[here].Role == status.Active {
		awaited.Hold = j.hold(&j.Stages[here])
		awaited.SilentMs = 0
	}

	hold := status.Hold{Topic: j.job.InputTopics[0]}
	if awaited.Hold != nil {
		hold = *awaited.Hold
	} else if own != nil {
		hold = *own
	}
	switch silent := awaited.SilentMs > silentAfterMs; {
	case silent || awaited.Hold == nil && awaited.Progress.SlowestMs != watermark.End:
		hold.Level = levelIf(silent, status.Warning, status.OK)
		hold.Cause = status.UpstreamWriter
		hold.Advice = j.adviceOnSilence()
		hold.Reason = fmt.Sprintf("shard %d, which reads a part of the input, has not been heard from for %s", awaited.Shard, span(awaited.SilentMs))
	case hold.Cause == status.AllQuiet, hold.Cause == "":
		j.quiet(s, &hold)
	}
	return &hold
}
