package state

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
)

// A backup that is copied over the database keeps its inode, and so looks like the original. To detect that, the
// database counts the writes of its ledger, and the name of an empty file beside it has the same count. Restoring files
// adds an older name, but leaves the newer name in place.
const writesName = "writes-%d"

// markedWrites returns the counts that the directory has files for.
func (d *sqliteBackend) markedWrites() (counts []int64) {
	entries, _ := os.ReadDir(d.dir) // With none, nothing is taken for a backup.
	for _, entry := range entries {
		var count int64
		if _, err := fmt.Sscanf(entry.Name(), writesName, &count); err == nil {
			counts = append(counts, count)
		}
	}
	return counts
}

// catchUpWrites reports whether the database's count is behind the files, as after a restore. It then raises the count.
func (d *sqliteBackend) catchUpWrites(tx *sql.Tx) (wasBehind bool, err error) {
	marked := slices.Max(append(d.markedWrites(), 0))
	result, err := tx.Exec(`UPDATE ledger_writes SET number = ?1 WHERE number < ?1`, marked)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// markWrites runs after the commit, so that a file's count is never ahead. A count that lags can only miss a restore.
func (d *sqliteBackend) markWrites(count int64) {
	if err := os.WriteFile(d.path(fmt.Sprintf(writesName, count)), nil, 0o644); err != nil { //nolint:gosec // It is empty, and any user may back it up.
		return
	}
	for _, older := range d.markedWrites() {
		if older < count {
			_ = os.Remove(d.path(fmt.Sprintf(writesName, older)))
		}
	}
}
