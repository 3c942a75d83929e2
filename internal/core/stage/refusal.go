package stage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// Refusal is a failure that only a person can mend. It names the cause and the way out.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusef returns a Refusal.
func Refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Refused reports whether err is a Refusal.
func Refused(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused
}

// StartAfresh is the way out of any refusal.
const StartAfresh = "start afresh with `tidemark reset` or a new TIDEMARK_APP_ID"

// Accept refuses a checkpoint that today's settings cannot continue.
func Accept(c *state.Checkpoint, s *spec.Spec) error {
	if c.AppID != "" && c.AppID != s.AppID {
		return Refusef("%s holds the state of the application %s, and two cannot share it: give %s a TIDEMARK_STATE_TOPIC of its own",
			s.StateTopic, c.AppID, s.AppID)
	}
	if err := refuseChanges(s.Changes(c.Meaning), mayRebuild(c, s)); err != nil {
		return err
	}
	if c.FinishedAtMs != 0 && s.StopAt == spec.Never {
		return errFinished
	}
	return nil
}

// AcceptSharding refuses only a change to the settings that decide which topics there are.
func AcceptSharding(c *state.Checkpoint, s *spec.Spec) error {
	return refuseChanges(slices.DeleteFunc(s.Changes(c.Meaning), func(change spec.Change) bool {
		return change.Name != spec.Prefix+"SHARDS" && change.Name != spec.Prefix+"KEYS_ARE_PARTITIONED"
	}), mayRebuild(c, s))
}

// mayRebuild reports whether a rebuild could give a stored job these settings.
func mayRebuild(c *state.Checkpoint, s *spec.Spec) bool {
	const inputTopic = spec.Prefix + "INPUT_TOPIC"
	sameInput := c.Meaning[inputTopic] == s.Meaning()[inputTopic]
	return sameInput && c.FinishedAtMs == 0 && s.Event.TimeField != event.Clock
}

func refuseChanges(changes []spec.Change, mayRebuild bool) error {
	if len(changes) == 0 {
		return nil
	}
	if !mayRebuild {
		return Refusef("the stored state would mean something else with these settings: %s. Change them back, or %s", Describe(changes, "was"), StartAfresh)
	}
	return Refusef("the stored state would mean something else with these settings: %s. Change them back; or run `tidemark rebuild` with them, which computes the open windows anew; or %s", Describe(changes, "was"), StartAfresh)
}

// Describe spells changes as "NAME is now but was before".
func Describe(changes []spec.Change, was string) string {
	sentences := make([]string, len(changes))
	for i, c := range changes {
		sentences[i] = fmt.Sprintf("%s is %s but %s %s", c.Name, cmp.Or(c.Now, "unset"), was, cmp.Or(c.Was, "unset"))
	}
	return strings.Join(sentences, "; ")
}

// A Replaced is the error of a replica whose settings a rebuild has replaced. It should stand by.
type Replaced string

func (r Replaced) Error() string { return string(r) }

// CheckReplaced returns a Replaced if a job still has all the settings that the last rebuild changed.
func CheckReplaced(c *state.Checkpoint, s *spec.Spec) error {
	if len(c.Replaced) == 0 {
		return nil
	}
	job := s.Job()
	var changes []spec.Change
	for _, name := range slices.Sorted(maps.Keys(c.Replaced)) {
		if job[name] != c.Replaced[name] {
			return nil
		}
		changes = append(changes, spec.Change{Name: name, Was: c.Job[name], Now: job[name]})
	}
	return Replaced(fmt.Sprintf("`tidemark rebuild` has replaced the settings of this replica, so it stands by: %s. "+
		"Deploy the new settings, or run `tidemark rebuild` with these to go back", Describe(changes, "the job's is now")))
}

// StateLost is the refusal for an internal topic that has lost what this process knows it held.
func StateLost(topic string) error {
	return Refusef("the topic %s was deleted or emptied while the job ran, so going on would lose or repeat results: %s", topic, StartAfresh)
}

// ExplainState makes a refusal of an error about the stored state of a shard, and leaves other errors as they are.
func ExplainState(err error, topic string, shard int) error {
	switch {
	case errors.Is(err, state.ErrNewer):
		return Refusef("%s partition %d: %v. Run the newer release, or %s", topic, shard, err, StartAfresh)
	case errors.Is(err, state.ErrDamaged):
		return Refusef("%s partition %d: %v. Going on would lose or repeat results: %s", topic, shard, err, StartAfresh)
	}
	return err
}
