package state

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/state/internal/etcdlog"
)

// storedEntry leaves the time to the log.
type storedEntry struct {
	Entry
	Time struct{} `json:"time,omitzero"`
}

func putEntries(tx *etcdlog.Tx, entries []Entry) error {
	for _, entry := range entries {
		text, err := json.Marshal(storedEntry{Entry: entry})
		if err != nil {
			return err
		}
		tx.Append(etcdlog.Entry{Time: nanoseconds(entry.Time), Text: string(text)})
	}
	return nil
}

func entriesFrom(lines []etcdlog.Entry) (entries []Entry, err error) {
	entries = slices.Grow(entries, len(lines))
	for _, line := range lines {
		entry := Entry{Time: time.Unix(0, line.Time).UTC()}
		if json.Unmarshal([]byte(line.Text), &entry) != nil {
			return nil, etcdlog.Damage("an entry of the journal cannot be read")
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (e *etcdState) journal(ctx context.Context, query JournalQuery) ([]Entry, error) {
	if query.Until.IsZero() {
		query.Until = latest
	}
	if query.WithPower {
		return e.powerJournal(ctx, query)
	}
	lines, err := e.log.Journal(ctx, nanoseconds(query.Since), nanoseconds(query.Until))
	if err != nil {
		return nil, err
	}
	return entriesFrom(lines)
}

// pastPowers is each node's last power before a time. Finding that takes all of
// the past, which the dashboard's polls must not read again and again.
type pastPowers struct {
	before  time.Time
	mark    etcdlog.Mark
	entries []Entry
}

// pastPowersReach bounds how much is read on top of what is asked for.
const pastPowersReach = 24 * time.Hour

func (e *etcdState) powerJournal(ctx context.Context, query JournalQuery) ([]Entry, error) {
	past := e.pastPowers.Load()
	if past == nil || query.Since.Before(past.before) || query.Since.Sub(past.before) > pastPowersReach {
		past = &pastPowers{before: query.Since}
	}
	split, err := e.log.SplitJournal(ctx, past.mark, nanoseconds(past.before), max(nanoseconds(query.Since), nanoseconds(query.Until)))
	if err != nil {
		return nil, err
	}
	entries, err := entriesFrom(slices.Concat(split.Earlier, split.Later))
	if err != nil {
		return nil, err
	}
	if !split.IsWhole {
		entries = slices.Concat(past.entries, entries)
	}
	var earlier, picked []Entry
	for i, isLast := range lastPowers(entries, past.before) {
		if isLast {
			earlier = append(earlier, entries[i])
		}
	}
	e.pastPowers.Store(&pastPowers{past.before, split.Mark, earlier})
	for i, isLast := range lastPowers(entries, query.Since) {
		if entry := entries[i]; isLast || entry.Power != fleet.Unknown && !entry.Time.Before(query.Since) {
			picked = append(picked, entry)
		}
	}
	slices.SortStableFunc(picked, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return picked, nil
}

// lastPowers marks the entry that gives each node's power just before a time.
func lastPowers(entries []Entry, before time.Time) []bool {
	last, marks := map[string]int{}, make([]bool, len(entries))
	for i, entry := range entries {
		known, seen := last[entry.Node]
		if entry.Power != fleet.Unknown && entry.Time.Before(before) && (!seen || !entry.Time.Before(entries[known].Time)) {
			last[entry.Node] = i
		}
	}
	for _, i := range last {
		marks[i] = true
	}
	return marks
}

func (e *etcdState) prune(ctx context.Context, before time.Time) error {
	return e.log.Prune(ctx, nanoseconds(before), func(lines []etcdlog.Entry) ([]bool, error) {
		entries, err := entriesFrom(lines)
		return lastPowers(entries, before), err
	})
}
