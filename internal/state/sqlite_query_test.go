package state

import (
	"database/sql"
	"strings"
	"testing"
)

// A statement that scans or sorts would hold the database for a time that grows with the journal.
func TestAPageSearchesOneIndex(t *testing.T) {
	d := openSQLite(t).backend.(withLocalPause).backend.(*sqliteBackend)
	searches := append(indexSearches(JournalQuery{}), indexSearches(JournalQuery{Nodes: []string{"n"}})...)
	for i, index := range []string{"journal_by_time", "journal_power_by_node", "journal_rest_by_node"} {
		var plan []string
		must(t, d.read(t.Context(), func(tx *sql.Tx) error {
			return eachRow(tx, func(rows *sql.Rows) error {
				var (
					unused int
					step   string
				)
				err := rows.Scan(&unused, &unused, &unused, &step)
				plan = append(plan, step)
				return err
			}, `EXPLAIN QUERY PLAN `+afterPosition(`id, time`, searches[i].condition), 0, 0, 0, 0, searches[i].node)
		}))
		text := strings.Join(plan, "\n")
		if strings.Count(text, "INDEX "+index) != 2 || !strings.Contains(text, "rowid>?") || strings.Contains(text, "SCAN") || strings.Contains(text, "TEMP") {
			t.Errorf("the plan for %s is:\n%s", index, text)
		}
	}
}
