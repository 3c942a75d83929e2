package verdict_test

import (
	"fmt"
	"testing"
)

func TestAMisspeltTimeFieldIsNamedAtOnceAndStaysNamed(t *testing.T) {
	j := newJob(t, 2, "TIME_FIELD=event_tme")
	for range 5 {
		j.write(0, `{"event_time":"2026-03-14T09:00:00Z","amount":3}`)
	}
	for _, seconds := range []int{1, 15, 120} {
		j.pass(seconds)
		j.expect("failing invalid_records", "all 5 records", "TIDEMARK_TIME_FIELD", "the nearest field seen is event_time", "fields seen: event_time, amount", "!IDLE_ADVANCE")
	}
}

func TestATimeFieldLikeNoOtherGetsTheOneThatHoldsATime(t *testing.T) {
	j := newJob(t, 1)
	j.write(0, `{"id":1,"created_at":"2026-03-14T09:00:00Z"}`)
	j.pass(1)
	j.expect("failing invalid_records", "created_at", "!2026")
}

func TestFieldsThatNoRecordHas(t *testing.T) {
	for _, c := range []struct {
		setting, want string
		words         []string
	}{
		{"AGGREGATES=count, sum(amonut)", "warning field_missing", []string{"TIDEMARK_AGGREGATES", "the nearest field seen is amount"}},
		{"AGGREGATES=sum(tip), avg(Amount)", "warning field_missing", []string{"the nearest field seen is amount"}},
		{"AGGREGATES=sum(amount), max(amonut)", "warning field_missing", []string{"the nearest field seen is amount"}},
		{"AGGREGATES=count, sum(cost)", "warning field_missing", []string{"cost", "fields seen: ts, amount, tip, userId"}},
		{"AGGREGATES=avg(tip/amount) as share", "warning field_missing", []string{"write tip / amount"}},
		{"KEY_FIELDS=user_id", "warning field_missing", []string{"null key", "TIDEMARK_KEY_FIELDS", "the nearest field seen is userId"}},
		{"KEY_FIELDS=shop", "warning field_missing", []string{"shop"}},
		{"DEDUP_BY=id", "warning field_missing", []string{"TIDEMARK_DEDUP_BY"}},
		{"UNNEST=items as item", "warning field_missing", []string{"TIDEMARK_UNNEST"}},
		{"FILTER=amuont > 1", "warning field_missing", []string{"TIDEMARK_FILTER", "the nearest field seen is amount"}},
		{"FILTER=userId == alice", "warning all_filtered", []string{"no record has its field alice", "quotes"}},
		{"AGGREGATES=sum(amount), sum(refund)", "ok flowing", nil},
		{"AGGREGATES=count, count where error == 7 as errors", "ok flowing", nil},
	} {
		t.Run(c.setting, func(t *testing.T) {
			j := newJob(t, 1, c.setting)
			j.pass(11, j.steady(0, 0, `"amount":10,"tip":2,"userId":"u"`))
			j.expect(c.want, c.words...)
			j.mentions(j.findings(), "lacked the field")
		})
	}
}

func TestAFieldThatIsRenamedLater(t *testing.T) {
	j := newJob(t, 2, "AGGREGATES=sum(amount)")
	j.pass(15, j.steady(0, 0, `"amount":1`), j.steady(1, 0, `"amount":1`))
	j.never("warning")
	j.pass(12, j.steady(0, 0, `"amount":1`), j.steady(1, 0, `"price":1`))
	j.expect("warning field_missing", "the field amount is usually in 100% of the events of topic events, but now in 48%", "have price instead")
	j.pass(60, j.steady(0, 0, `"amount":1`), j.steady(1, 0, `"amount":1`))
	j.expect("ok flowing")
}

func TestAFieldThatIsDropped(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=sum(amount)")
	j.pass(60, j.steady(0, 0, `"amount":1`))
	j.pass(12, j.steady(0, 0))
	j.expect("warning field_missing", "the field amount is usually in 100%", "all 12 events lack it")
}

func TestTheOnlyValueMayBeRare(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=count, sum(tip)")
	for range 8 {
		j.pass(8, j.steady(0, 0, `"amount":1`))
		j.send(0, 0, `"amount":1,"tip":1`)
	}
	j.never("warning", "failing")
}

func TestOneOfAPartitionsProducersMisspellsAField(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=sum(amount)")
	j.pass(10, j.steady(0, 0, `"amount":1`), j.steady(0, 0, `"Amount":1`), j.steady(0, 0, `"amount":1`))
	j.expect("warning field_missing", "10 of 30 events", "the nearest field seen is Amount")
	j.pass(61, j.steady(0, 0, `"amount":1`))
	j.expect("ok flowing")
}

func TestARareFieldIsWell(t *testing.T) {
	j := newJob(t, 3, "AGGREGATES=sum(amount), sum(refund)")
	for i := range 600 {
		if i%7 == 6 || i%50 == 9 {
			j.send(i%3, 0, `"amount":1,"refund":1`)
		} else {
			j.send(i%3, 0, `"amount":1,"coupon":"x"`)
		}
		if i%6 == 5 {
			j.pass(1)
		}
	}
	j.never("warning", "failing")
}

func TestFieldsOfOneOfTwoTopics(t *testing.T) {
	j := newJob(t, 1, "INPUT_TOPIC=clicks,views", "KEY_FIELDS=campaign", "AGGREGATES=count, sum(cost)")
	j.pass(3, j.steady(1, 0, `"campaign":"c"`))
	j.pass(20, j.steady(0, 0, `"campaign":"c","cost":2`), j.steady(1, 0, `"campaign":"c"`))
	j.never("warning", "failing")
	j.mentions(j.findings(), "topic views so far lacked the field cost", "unless that is meant")

	j = newJob(t, 1, "INPUT_TOPIC=clicks,views", "KEY_FIELDS=campaign")
	j.pass(3, j.steady(0, 0, `"campaign_id":"c"`), j.steady(1, 0, `"campaign":"c"`))
	j.expect("warning field_missing", "topic clicks", "the nearest field seen is campaign_id")
}

func TestNullKafkaKeysAreNoFault(t *testing.T) {
	j := newJob(t, 1, "KEY_FIELDS=kafka:key")
	j.pass(3, j.steady(0, 0, `"shop":"a"`))
	j.expect("ok flowing")
	j.mentions(j.findings(), "null key", "fields seen: ts, shop")
}

func TestRevisionsThatAreAddedUp(t *testing.T) {
	for aggregate, want := range map[string]string{"sum(total)": "warning flowing", "max(total)": "ok flowing"} {
		j := newJob(t, 1, "AGGREGATES="+aggregate)
		for revision, firing := range []string{"on_time", "late"} {
			j.send(0, 0, fmt.Sprintf(`"key":"a","window_start":"2026-03-14T08:00:00.000Z","window_end":"2026-03-14T09:00:00.000Z","firing":%q,"revision":%d,"total":100`, firing, revision))
		}
		j.pass(1)
		j.expect(want)
		j.mentions(j.findings(), "revision")
	}
}

func TestSignsOfMisreadRecords(t *testing.T) {
	const update, spans = `"op":"u","before":{"v":1},"after":{"v":2}`, `"spans":[{"ts":1773478803000,"v":1},{"ts":1773478803000,"v":2}]`
	for _, c := range []struct{ setting, members, want, word string }{
		{"AGGREGATES=sum(after.v)", update, "warning flowing", "changelog"},
		{"AGGREGATES=sum(after.v - before.v) as growth", update, "ok flowing", "changelog"},
		{"AGGREGATES=count", update, "ok flowing", "changelog"},
		{"TIME_FIELD=spans.0.ts", spans, "warning flowing", "TIDEMARK_UNNEST"},
		{"AGGREGATES=sum(spans.0.v)", spans, "ok flowing", "TIDEMARK_UNNEST"},
	} {
		j := newJob(t, 1, c.setting)
		j.pass(2, j.steady(0, 0, c.members))
		j.expect(c.want)
		j.mentions(j.findings(), c.word)
	}
}

// batch is a producer of some events a second.
func batch(j *job, events int, members ...string) func() {
	return func() {
		for range events {
			j.send(0, 0, members...)
		}
	}
}

func TestHalfOfTheEventsRenameAField(t *testing.T) {
	for _, renamed := range []string{`"total":1`, `"total":1,"currency":"EUR"`, `"Amount":1`} {
		j := newJob(t, 1, "AGGREGATES=count, sum(amount * qty) as revenue")
		good := j.steady(0, 0, `"amount":1,"qty":2`)
		bad := j.steady(0, 0, renamed, `"qty":2`)
		j.pass(1, batch(j, 339, `"amount":1,"qty":2`))
		j.pass(4, good, bad, good, bad, good, bad)
		j.expect("warning field_missing", "100% of the events", "field amount", "12 of 23 events")
		clear(j.verdicts)
		j.pass(300, good, bad)
		j.never("ok")
	}
}

func TestAFieldThatIsRenamedRestoredAndRenamedAgain(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=count, sum(amount), sum(qty)")
	for range 3 {
		j.pass(65, batch(j, 5, `"amount":1,"qty":2`))
		j.expect("ok flowing")
		j.pass(3, batch(j, 5, `"total":1,"qty":2`))
		j.expect("warning field_missing", "field amount", "have total instead")
		j.pass(100, batch(j, 5, `"total":1,"qty":2`))
		j.expect("warning field_missing", "but now in 0%")
	}
}

func TestAFieldOfSomeEventsIsRenamed(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=count, sum(amount), sum(qty)")
	// The producers' bursts take turns, so the share swings between all and none.
	for range 20 {
		j.pass(4, batch(j, 20, `"qty":1`))
		j.pass(2, batch(j, 20, `"amount":1,"qty":1`))
	}
	j.never("warning")
	j.pass(30, batch(j, 20, `"qty":1`), batch(j, 10, `"total":1,"qty":1`))
	j.expect("warning field_missing", "field amount", "but now in 0%")
}

func TestFieldsThatComeAndGoByDesign(t *testing.T) {
	t.Run("a partition has another kind of event", func(t *testing.T) {
		j := newJob(t, 2, "AGGREGATES=count, sum(amount), sum(qty)")
		j.pass(20, batch(j, 20, `"amount":1,"qty":1`))
		j.pass(40, j.steady(0, 0, `"amount":1,"qty":1`), j.steady(1, 0, `"qty":1`))
		j.never("warning")
	})
	t.Run("it occurs only in an incident", func(t *testing.T) {
		j := newJob(t, 1, "AGGREGATES=sum(qty), distinct(error)")
		j.pass(60, batch(j, 20, `"qty":1`))
		j.pass(3, batch(j, 20, `"qty":1,"error":"timeout"`))
		j.pass(120, batch(j, 20, `"qty":1`))
		j.never("warning")
	})
}

func TestTwoRecordsWithoutATimeStayNamed(t *testing.T) {
	j := newJob(t, 1, "TIME_FIELD=tss")
	j.send(0, 0)
	j.send(0, 0)
	j.pass(180)
	j.expect("failing invalid_records", "all 2 records", "the nearest field seen is ts", "tidemark rebuild --yes")
}

func TestAdviceNamesRebuildOnlyWhereARestartIsRefused(t *testing.T) {
	for setting, word := range map[string]string{
		"KEY_FIELDS=shop":        "refuses a changed KEY_FIELDS",
		"UNNEST=items as item":   "refuses a changed UNNEST",
		"AGGREGATES=sum(amuont)": "!refuses",
	} {
		j := newJob(t, 1, setting)
		j.pass(11, j.steady(0, 0, `"amount":1`))
		j.expect("warning field_missing", word)
	}
}
