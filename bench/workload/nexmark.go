package workload

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// The values of event_type.
const (
	newPerson = iota
	newAuction
	bid
)

const firstID = 1000

// drawAuction follows Nexmark's model: of 50 events, one is a person, three are auctions and the others are bids.
// Half of the bids are for a hot auction, and three in four bidders and sellers are a hot person.
func (e *event) drawAuction(d *dice) {
	round, place := e.id/50, e.id%50
	recent := func(newest, among, coldOneIn int) int {
		if d.oneIn(coldOneIn) {
			return firstID + newest - d.below(min(among, newest+1))
		}
		return firstID + newest/100*100
	}
	switch {
	case place == 0:
		e.kind, e.person = newPerson, firstID+round
	case place <= 3:
		e.kind = newAuction
		e.key = firstID + 3*round + place - 1
		e.person = recent(round, 1000, 4)
	default:
		e.kind = bid
		e.key = recent(3*round+2, 100, 2)
		e.person = recent(round, 1000, 4)
	}
	e.cents = int64(100 * math.Pow(10, float64(d.below(6e8))/1e8))
}

var (
	givenNames  = []string{"Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana"}
	familyNames = []string{"Abara", "Berg", "Costa", "Dubois", "Eng", "Fischer", "Gupta"}
	cities      = []string{"Bend", "Boise", "Phoenix", "Portland", "Seattle"}
	states      = []string{"AZ", "CA", "ID", "OR", "WA"}
	channels    = []string{"app", "mail", "search", "social"}
)

func personName(id int) string {
	d := newDice(id, forNames)
	return d.pick(givenNames) + " " + d.pick(familyNames)
}

func (e event) appendAuction(dst []byte, d *dice) []byte {
	text := func(n int) []byte { return d.appendText(nil, letters, n/2+d.below(n)) }
	atMs := OriginMs + e.timeMs
	switch e.kind {
	case newPerson:
		return fmt.Appendf(dst, `{"event_type":0,"person":{"id":%d,"name":"%s","emailAddress":"p%[1]d@example.com","creditCard":"%016[3]d",`+
			`"city":"%s","state":"%s","dateTime":%d,"extra":"%s"},"auction":null,"bid":null}`,
			e.person, personName(e.person), d.below(1e9), d.pick(cities), d.pick(states), atMs, text(120))
	case newAuction:
		return fmt.Appendf(dst, `{"event_type":1,"person":null,"auction":{"id":%d,"itemName":"%s","description":"%s","initialBid":%d,`+
			`"reserve":%d,"dateTime":%d,"expires":%d,"seller":%d,"category":%d,"extra":"%s"},"bid":null}`,
			e.key, text(12), text(50), e.cents, 2*e.cents, atMs, atMs+int64(d.below(60_000)), e.person, 10+d.below(5), text(380))
	default:
		return fmt.Appendf(dst, `{"event_type":2,"person":null,"auction":null,"bid":{"auction":%d,"bidder":%d,"price":%d,`+
			`"channel":"%s","url":"https://auctions.example/item/%[1]d?from=%[4]s","dateTime":%[5]d,"extra":"%s"}}`,
			e.key, e.person, e.cents, d.pick(channels), atMs, text(60))
	}
}

func nexmark(name string, events int, window Window, q query) Workload {
	q.settings = append(q.settings, "TIME_FIELD=coalesce(bid.dateTime, auction.dateTime, person.dateTime)")
	if q.keyText == nil {
		q.keyText = strconv.Itoa
	}
	load := Load{Shape: Auctions, Pattern: Random, Events: events, Every: 100 * time.Microsecond}
	return Workload{Name: name, Load: load, Window: window, Bound: bound, query: q}
}

// Q5 is Nexmark's "hot items": the auctions with the most bids in the last 10 s, every 2 s.
func Q5(events int) Workload {
	return nexmark("q5", events, Sliding(10*time.Second, 2*time.Second), query{
		settings: []string{"FILTER=event_type == 2", "KEY_FIELDS=bid.auction", "AGGREGATES=count", "TOP=1 by count with ties"},
		columns:  []string{"count"},
		key:      func(e event) (int, bool) { return e.key, e.kind == bid },
		total:    countEvents,
		choose: func(all []result) []result {
			most := map[int64]int64{}
			for _, r := range all {
				most[r.endMs] = max(most[r.endMs], r.values[0])
			}
			return slices.DeleteFunc(all, func(r result) bool { return r.values[0] < most[r.endMs] })
		},
	})
}

// Q7 is Nexmark's "highest bid" of each 10 s. Of equal bids it takes the earliest.
func Q7(events int) Workload {
	return nexmark("q7", events, Tumbling(10*time.Second), query{
		settings: []string{"FILTER=event_type == 2", "KEY_FIELDS=none",
			"AGGREGATES=max(bid.price) as price, max_by(bid.auction, bid.price) as auction, max_by(bid.bidder, bid.price) as bidder"},
		columns: []string{"price", "auction", "bidder"},
		key:     func(e event) (int, bool) { return 0, e.kind == bid },
		keyText: func(int) string { return "" },
		total: func(bids []event) (values, bool) {
			best := bids[0]
			for _, e := range bids {
				if e.cents > best.cents {
					best = e
				}
			}
			return values{whole(best.cents), whole(best.key), whole(best.person)}, true
		},
	})
}

// Q8 is Nexmark's "new users": the persons who joined and opened an auction within the same 10 s.
func Q8(events int) Workload {
	return nexmark("q8", events, Tumbling(10*time.Second), query{
		settings: []string{"FILTER=event_type != 2", "KEY_FIELDS=coalesce(person.id, auction.seller)",
			"AGGREGATES=first(person.name) as name, count(auction.id) as auctions", "HAVING=count(person.id) > 0 && auctions > 0"},
		columns: []string{"name", "auctions"},
		key:     func(e event) (int, bool) { return e.person, e.kind != bid },
		total: func(events []event) (values, bool) {
			joined := slices.ContainsFunc(events, func(e event) bool { return e.kind == newPerson })
			return values{hashOf(personName(events[0].person)), whole(len(events) - 1)}, joined && len(events) > 1
		},
	})
}

// Q11 is Nexmark's "user sessions": the bids of each bidder until 10 s pass without one.
func Q11(events int) Workload {
	return nexmark("q11", events, Sessions(10*time.Second), query{
		settings: []string{"FILTER=event_type == 2", "KEY_FIELDS=bid.bidder", "AGGREGATES=count"},
		columns:  []string{"count"},
		key:      func(e event) (int, bool) { return e.person, e.kind == bid },
		total:    countEvents,
	})
}
