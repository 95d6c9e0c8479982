package state

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

// storedEntry is an Entry without its time, which etcdlog stores itself.
type storedEntry struct {
	Entry
	Time struct{} `json:"time,omitzero"`
}

func encoded(entries iter.Seq2[Entry, error]) iter.Seq2[etcdlog.Entry, error] {
	return func(yield func(etcdlog.Entry, error) bool) {
		for entry, err := range entries {
			var text []byte
			if err == nil {
				text, err = json.Marshal(storedEntry{Entry: entry})
			}
			if !yield(etcdlog.Entry{Time: nanoseconds(entry.Time), Text: string(text)}, err) {
				return
			}
		}
	}
}

// decoding adapts visit so that it takes the entries of etcdlog.
func decoding(visit func(Entry) error) func(etcdlog.Entry) error {
	return func(line etcdlog.Entry) error {
		entry := Entry{Time: time.Unix(0, line.Time).UTC()}
		if json.Unmarshal([]byte(line.Text), &entry) != nil {
			return etcdlog.CorruptionError("an entry of the journal cannot be read")
		}
		return visit(entry)
	}
}

func (e *etcdBackend) journal(ctx context.Context, query JournalQuery) iter.Seq2[Entry, error] {
	return sequence(func(visit func(Entry) error) error {
		journal, err := e.log.Journal(ctx, etcdlog.MainJournal)
		if err != nil {
			return err
		}
		if query.WithPower {
			return e.eachWithPower(ctx, journal, query, visit)
		}
		// The log is indexed by time alone.
		nodes := slices.Sorted(slices.Values(query.Nodes))
		return journal.Each(ctx, nanoseconds(query.Since), query.until(), decoding(func(entry Entry) error {
			if _, found := slices.BinarySearch(nodes, entry.Node); !found && len(nodes) > 0 || !query.picksUserAndAction(entry) {
				return nil
			}
			return visit(query.shown(entry))
		}))
	})
}

func (q JournalQuery) picksUserAndAction(entry Entry) bool {
	return (q.User == "" || entry.User == q.User) && (len(q.Actions) == 0 || slices.Contains(q.Actions, entry.Action)) ||
		q.WithBegun && entry.Event == Begun
}

// shown returns the part of an entry that the query asks for.
func (q JournalQuery) shown(entry Entry) Entry {
	if q.WithoutText {
		return Entry{Time: entry.Time, Node: entry.Node, Power: entry.Power}
	}
	return entry
}

// pastPowers caches each node's last power before a time. Finding that means reading the whole journal before that
// time, which is too slow for each poll of the dashboard.
type pastPowers struct {
	before  time.Time
	mark    etcdlog.Cursor
	entries []Entry
}

// pastPowersReach is how much older than a query's start the cache may be and still be used.
const pastPowersReach = 24 * time.Hour

func (e *etcdBackend) eachWithPower(ctx context.Context, journal etcdlog.Journal, query JournalQuery, visit func(Entry) error) error {
	past := e.pastPowers.Load()
	if past == nil || query.Since.Before(past.before) || query.Since.Sub(past.before) > pastPowersReach {
		past = &pastPowers{before: query.Since}
	}
	forPast, forQuery, within := newLastPowers(past.before), newLastPowers(query.Since), timeline{shared: map[Entry]*Entry{}}
	add := func(entry Entry) error {
		forPast.add(entry)
		forQuery.add(entry)
		if entry.Power != fleet.Unknown && !entry.Time.Before(query.Since) {
			within.add(query.shown(entry))
		}
		return nil
	}
	since := int64(math.MinInt64)
	if journal.Continues(past.mark) {
		for _, entry := range past.entries {
			forPast.add(entry)
			forQuery.add(entry)
		}
		since = nanoseconds(past.before)
		if err := journal.EachAfter(ctx, past.mark, math.MinInt64, since, decoding(add)); err != nil {
			return err
		}
	}
	if err := journal.Each(ctx, since, max(nanoseconds(query.Since), query.until()), decoding(add)); err != nil {
		return err
	}
	e.pastPowers.Store(&pastPowers{past.before, journal.End(), forPast.entries()})
	for _, entry := range forQuery.entries() {
		within.add(query.shown(entry))
	}
	return within.each(visit)
}

// lastPowers finds the entry that gives each node's power just before a time.
type lastPowers struct {
	before time.Time
	added  int
	byNode map[string]numberedEntry
}

// numberedEntry has the count of the entries that were added before it.
type numberedEntry struct {
	Entry
	number int
}

func newLastPowers(before time.Time) *lastPowers {
	return &lastPowers{before: before, byNode: map[string]numberedEntry{}}
}

// add takes entries in the order of writing.
func (p *lastPowers) add(entry Entry) {
	if entry.Power != fleet.Unknown && entry.Time.Before(p.before) {
		if known, seen := p.byNode[entry.Node]; !seen || !entry.Time.Before(known.Time) {
			p.byNode[entry.Node] = numberedEntry{entry, p.added}
		}
	}
	p.added++
}

// entries returns what was found, in the order of writing.
func (p *lastPowers) entries() (entries []Entry) {
	for _, last := range slices.SortedFunc(maps.Values(p.byNode), func(a, b numberedEntry) int { return cmp.Compare(a.number, b.number) }) {
		entries = append(entries, last.Entry)
	}
	return entries
}

// timeline sorts entries by time. Entries that differ only in time share their other fields, so most take 16 bytes.
type timeline struct {
	points []timePoint
	shared map[Entry]*Entry
}

type timePoint struct {
	nanos int64
	rest  *Entry
}

func (t *timeline) add(entry Entry) {
	nanos := entry.Time.UnixNano()
	entry.Time = time.Time{}
	rest := t.shared[entry]
	if rest == nil {
		rest = new(entry)
		t.shared[entry] = rest
	}
	t.points = append(t.points, timePoint{nanos, rest})
}

func (t *timeline) each(visit func(Entry) error) error {
	slices.SortStableFunc(t.points, func(a, b timePoint) int { return cmp.Compare(a.nanos, b.nanos) })
	for _, point := range t.points {
		entry := *point.rest
		entry.Time = time.Unix(0, point.nanos).UTC()
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

func (e *etcdBackend) prune(ctx context.Context, before time.Time) error {
	return e.log.Prune(ctx, etcdlog.MainJournal, nanoseconds(before), func(lines []etcdlog.Entry) ([]bool, error) {
		last := newLastPowers(before)
		add := decoding(func(entry Entry) error {
			last.add(entry)
			return nil
		})
		for _, line := range lines {
			if err := add(line); err != nil {
				return nil, err
			}
		}
		kept := make([]bool, len(lines))
		for _, entry := range last.byNode {
			kept[entry.number] = true
		}
		return kept, nil
	})
}
