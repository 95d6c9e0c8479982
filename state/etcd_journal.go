package state

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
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
	since, until := nanoseconds(query.Since), nanoseconds(cmp.Or(query.Until, latest))
	if query.WithPower {
		// A node's last change may be of any age.
		since, until = math.MinInt64, max(since, until)
	}
	lines, err := e.log.Journal(ctx, since, until)
	if err != nil {
		return nil, err
	}
	entries, err := entriesFrom(lines)
	if err != nil || !query.WithPower {
		return entries, err
	}
	var picked []Entry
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
