package state

import (
	"database/sql"
	"fmt"
	"os"
)

// A backup that is copied over the database keeps its inode, and so would pass for it. To tell, the database counts the
// changes of its ledger, and the name of an empty file beside it has that count. Copying files back adds an older
// name, and leaves the newer one.
const writesName = "writes-%d"

// markedWrites returns the counts that the directory has files for.
func (d *database) markedWrites() (counts []int64) {
	entries, _ := os.ReadDir(d.dir) // With none, nothing is taken for a backup.
	for _, entry := range entries {
		var count int64
		if _, err := fmt.Sscanf(entry.Name(), writesName, &count); err == nil {
			counts = append(counts, count)
		}
	}
	return counts
}

// catchUpWrites reports whether the database has missed a change, and raises its count so that it reports that only once.
func (d *database) catchUpWrites(tx *sql.Tx) (wasBehind bool, err error) {
	var marked int64
	for _, count := range d.markedWrites() {
		marked = max(marked, count)
	}
	result, err := tx.Exec(`UPDATE ledger_writes SET number = ?1 WHERE number < ?1`, marked)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// markWrites follows the commit, so that no file is ever ahead of its own database. One that lags only misses a restore.
func (d *database) markWrites(count int64) {
	if os.WriteFile(d.path(fmt.Sprintf(writesName, count)), nil, 0o644) != nil { //nolint:gosec // It is empty, and any user may back it up.
		return
	}
	for _, older := range d.markedWrites() {
		if older < count {
			_ = os.Remove(d.path(fmt.Sprintf(writesName, older)))
		}
	}
}
