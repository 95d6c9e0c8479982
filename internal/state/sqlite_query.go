package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
)

func (d *sqliteBackend) journal(ctx context.Context, query JournalQuery) iter.Seq2[Entry, error] {
	return sequence(func(visit func(Entry) error) error {
		r, err := d.openJournal(ctx)
		if err != nil {
			return err
		}
		if query.WithPower {
			return r.eachWithPower(query, visit)
		}
		ids, err := r.findIDs(query)
		if err != nil {
			return err
		}
		return r.eachOf(ids, query, visit)
	})
}

// eachEntry visits the whole journal, in memory that does not grow with it.
func (r journalReader) eachEntry(visit func(Entry) error) error {
	for after := int64(math.MinInt64); ; {
		page, _, err := r.readPage(false, func(columns string) string {
			return `SELECT ` + columns + ` FROM journal WHERE id > ? AND id <= ? ORDER BY id LIMIT ?`
		}, after, r.lastID, pageRows)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visitRows(page, visit); err != nil {
			return err
		}
		after = page[len(page)-1].id
	}
}

// indexSearch is a run of keys in one of the journal's indexes.
type indexSearch struct {
	// condition picks the index. It may use node as ?5.
	condition, node string
	after           position
}

func indexSearches(query JournalQuery) (searches []indexSearch) {
	start := position{nanoseconds(query.Since), math.MinInt64}
	if len(query.Nodes) == 0 {
		return []indexSearch{{`?5 = ''`, "", start}}
	}
	for _, node := range slices.Compact(slices.Sorted(slices.Values(query.Nodes))) {
		searches = append(searches, indexSearch{`power <> 0 AND node = ?5`, node, start}, indexSearch{`power = 0 AND node = ?5`, node, start})
	}
	return searches
}

// findIDs returns the sorted ids of the entries in a query's time and of its nodes. It reads only indexes.
// The order of time is not that of writing if a clock was ever wrong, so no range of ids would do.
func (r journalReader) findIDs(query JournalQuery) (ids []int64, err error) {
	for searches := indexSearches(query); len(searches) > 0 && err == nil; {
		err = r.page(func(tx *sql.Tx) error {
			for budget := pageKeys; budget > 0 && len(searches) > 0; {
				search, found := &searches[0], 0
				if err := eachRow(tx, func(rows *sql.Rows) error {
					err := rows.Scan(&search.after.id, &search.after.time)
					found++
					if search.after.id <= r.lastID {
						ids = append(ids, search.after.id)
					}
					return err
				}, afterPosition(`id, time`, search.condition), search.after.time, search.after.id, query.until(), budget, search.node); err != nil {
					return err
				}
				if found < budget {
					searches = searches[1:]
				}
				budget -= found + seekKeys
			}
			return nil
		})
	}
	slices.Sort(ids)
	return ids, err
}

// eachOf visits the entries with some ids, which are sorted, if they are of the query's user and actions.
func (r journalReader) eachOf(ids []int64, query JournalQuery, visit func(Entry) error) error {
	actions, _ := json.Marshal(append([]Action{}, query.Actions...)) // Strings and numbers cannot fail.
	for len(ids) > 0 {
		asked := ids[:min(len(ids), pageRows)]
		list, _ := json.Marshal(asked)
		page, cutShort, err := r.readPage(query.WithoutText, func(columns string) string {
			return `SELECT ` + columns + ` FROM journal WHERE id IN (SELECT value FROM json_each(?1)) AND (
				(?2 = '' OR user = ?2) AND (?3 = '[]' OR action IN (SELECT value FROM json_each(?3))) OR ?4 AND event = ?5
			) ORDER BY id`
		}, string(list), query.User, string(actions), query.WithBegun, string(Begun))
		if err != nil {
			return err
		}
		if err := visitRows(page, visit); err != nil {
			return err
		}
		if cutShort {
			asked = asked[:1+slices.Index(asked, page[len(page)-1].id)]
		}
		ids = ids[len(asked):]
	}
	return nil
}

func (r journalReader) eachWithPower(query JournalQuery, visit func(Entry) error) error {
	earlier, err := r.lastPowers(query)
	if err != nil {
		return err
	}
	if err := visitRows(earlier, visit); err != nil {
		return err
	}
	for after := (position{nanoseconds(query.Since), math.MinInt64}); ; {
		// A condition on power would let one page step through any number of rows.
		page, _, err := r.readPage(query.WithoutText, func(columns string) string { return afterPosition(columns, `true`) },
			after.time, after.id, query.until(), pageRows)
		if err != nil || len(page) == 0 {
			return err
		}
		last := page[len(page)-1]
		after = position{last.Time.UnixNano(), last.id}
		page = slices.DeleteFunc(page, func(row journalRow) bool { return row.Power == fleet.Unknown || row.id > r.lastID })
		if err := visitRows(page, visit); err != nil {
			return err
		}
	}
}

// selectLastPowers gives up to ?4 nodes from the name ?1 on, each with the id of its newest entry with
// power before the time ?2, if any. The recursion hops through the index from node to node, where
// GROUP BY would read all of the past.
const selectLastPowers = `
	WITH RECURSIVE known (name) AS (
		SELECT min(node) FROM journal WHERE power <> 0 AND node >= ?1
		UNION ALL
		SELECT (SELECT min(node) FROM journal WHERE power <> 0 AND node > name) FROM known WHERE name IS NOT NULL LIMIT ?4
	)
	SELECT name, (
		SELECT id FROM journal WHERE power <> 0 AND node = name AND time < ?2 AND +id <= ?3 ORDER BY time DESC, id DESC LIMIT 1
	) FROM known WHERE name IS NOT NULL ORDER BY name`

// lastPowers returns each node's newest entry with power before the query's Since, in order of time.
func (r journalReader) lastPowers(query JournalQuery) (last []journalRow, err error) {
	var ids []int64
	for from, more := "", true; more; {
		more = false
		if err := r.page(func(tx *sql.Tx) error {
			return eachRow(tx, func(rows *sql.Rows) error {
				var (
					node string
					id   sql.NullInt64
				)
				err := rows.Scan(&node, &id)
				from, more = node+"\x01", true
				if id.Valid {
					ids = append(ids, id.Int64)
				}
				return err
			}, selectLastPowers, from, nanoseconds(query.Since), r.lastID, pageKeys/seekKeys)
		}); err != nil {
			return nil, err
		}
	}
	slices.Sort(ids)
	err = r.eachOf(ids, query, func(entry Entry) error {
		last = append(last, journalRow{Entry: entry})
		return nil
	})
	slices.SortStableFunc(last, func(a, b journalRow) int { return a.Time.Compare(b.Time) })
	return last, err
}
