package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Change is a setting that differs between two runs. Name is the whole
// variable, and a value is "unset" where it had or has none.
type Change struct{ Name, Was, Now string }

// Changes compares two results of Meaning, or of Job. It is empty only if they
// are equal, and leaves out what merely follows from another of the changes.
func Changes(stored, now map[string]string) (changes []Change) {
	before, after := values(stored), values(now)
	names := values{}
	maps.Copy(names, before)
	maps.Copy(names, after)
	var following []Change
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if before[name] == after[name] {
			continue
		}
		short := strings.TrimPrefix(name, Prefix)
		unset := pick(short == "WINDOW_ALIGN", "epoch", "unset")
		change := Change{name, cmp.Or(before.asTyped(short), unset), cmp.Or(after.asTyped(short), unset)}
		if change.Was == change.Now {
			change.Was = before[name]
			change.Now = after[name]
		}
		if follows(short, before, after) {
			following = append(following, change)
		} else {
			changes = append(changes, change)
		}
	}
	if changes == nil {
		return following
	}
	return changes
}

// Changes compares a stored Meaning with the present one. It knows the present
// zone also where that has no effect, and so tells 1d changed to 24h from a changed zone.
func (c Spec) Changes(stored map[string]string) []Change {
	now := values(c.Meaning())
	now.letSeriesComeOrGo(stored)
	if zone := c.Windows.Zone.String(); !maps.Equal(stored, now) && zone == values(stored).get("TIME_ZONE") {
		now.set("TIME_ZONE", zone)
	}
	return Changes(stored, now)
}

// governors maps a setting to the one whose value decides whether it has an effect.
var governors = map[string]string{
	"TIME_FORMAT": "TIME_FIELD", "INPUT_TIME_ZONE": "TIME_FIELD", "KEYS_ARE_PARTITIONED": "SHARDS", "DEDUP_FOR": "DEDUP_BY",
	"WINDOW_SIZE": "WINDOW", "WINDOW_SLIDE": "WINDOW", "WINDOW_GAP": "WINDOW", "WINDOW_CUT": "WINDOW",
}

var lengthSettings = []string{"WINDOW_SIZE", "WINDOW_SLIDE", "WINDOW_CUT"}

// follows reports whether a setting may be spelt differently only because another one changed.
func follows(name string, before, after values) bool {
	changed := func(name string) bool { return before.get(name) != after.get(name) }
	if governor, ok := governors[name]; ok && changed(governor) && (before.get(name) == "" || after.get(name) == "") {
		return true
	}
	if name == "TIME_ZONE" {
		return !before.mayDependOnZone() || !after.mayDependOnZone()
	}
	return changed("TIME_ZONE") && before.asTyped(name) == after.asTyped(name)
}

// mayDependOnZone is false if TIME_ZONE is given as UTC because it has no effect.
func (v values) mayDependOnZone() bool {
	format := v.get("TIME_FORMAT")
	inCalendar := func(name string) bool { return strings.ContainsAny(v.asTyped(name), "dwo") }
	return format != "" && !strings.HasPrefix(format, "unix_") && v.get("INPUT_TIME_ZONE") == "" ||
		strings.Contains(strings.ToLower(v.get("KEY_FIELDS")), "format_time") ||
		v.get("WINDOW_ALIGN") != "" || slices.ContainsFunc(lengthSettings, inCalendar)
}

// asTyped undoes Meaning's spelling of days as hours in UTC.
func (v values) asTyped(name string) string {
	if !slices.Contains(lengthSettings, name) || v.get("TIME_ZONE") != "UTC" {
		return v.get(name)
	}
	lengths := strings.Split(v.get(name), ",")
	for i, length := range lengths {
		if hours, err := strconv.Atoi(strings.TrimSuffix(length, "h")); err == nil && hours%24 == 0 {
			lengths[i] = strconv.Itoa(hours/24) + "d"
		}
	}
	return strings.Join(lengths, ",")
}

// consequences are those of the changes that are allowed but show in the results.
var consequences = map[string]string{
	"FILTER":   "windows that are open keep the events that they have taken, so their results mix the two; `tidemark rebuild` puts open windows right, and `tidemark reprocess` closed ones",
	"LOOKUP":   "events in the windows that are open were looked up as before; `tidemark rebuild` looks them up again",
	"DEDUP_BY": "it starts with no id, so a copy of an event that was read before now counts again",
}

// Consequence says how a change shows in the results, or is empty if a run has nothing to log of it.
func (c Change) Consequence() string {
	if c.Name == Prefix+"DEDUP_BY" && c.Now == "unset" {
		return ""
	}
	return consequences[strings.TrimPrefix(c.Name, Prefix)]
}

func (c Change) String() string { return fmt.Sprintf("%s is %s but was %s", c.Name, c.Now, c.Was) }

// Notes compares the Job of restored state with the present one, and returns what to log.
func Notes(stored, now map[string]string) (notes []string) {
	for _, change := range Changes(stored, now) {
		if change.Consequence() != "" && len(stored) > 0 {
			notes = append(notes, fmt.Sprintf("%s: %s", change, change.Consequence()))
		}
	}
	return notes
}

// SpeltMeaning is Meaning as a user would type it.
func (c Spec) SpeltMeaning() map[string]string {
	meaning := values(c.Meaning())
	spelt := make(map[string]string, len(meaning))
	for name := range meaning {
		spelt[name] = meaning.asTyped(strings.TrimPrefix(name, Prefix))
	}
	return spelt
}
