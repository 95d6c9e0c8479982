package state

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// damage says how the file is not what napctl wrote.
type damage string

func (d damage) Error() string { return string(d) }

func (d *database) failure(err error) error {
	if err == nil {
		return nil
	}
	var extended int
	if failed, ok := errors.AsType[*sqlite.Error](err); ok {
		extended = failed.Code()
	}
	switch code := extended & 0xff; {
	// The statements and the columns' types are fixed, so one that is rejected has met an altered file.
	case is[damage](err), errors.Is(err, sql.ErrNoRows), strings.HasPrefix(err.Error(), "sql: Scan error"),
		code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_ERROR:
		err = fmt.Errorf("it is damaged: %w. Move %s* away, then restore an export with `napctl state import`, "+
			"or else place the holds and leases again and adopt the nodes again", err, databaseName)
	case code == sqlite3.SQLITE_FULL, extended == sqlite3.SQLITE_IOERR_WRITE,
		errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		err = fmt.Errorf("the disk is full, over a quota or failing: %w. The state is as it was; make room and try again", err)
	case extended == sqlite3.SQLITE_READONLY_DBMOVED:
		err = fmt.Errorf("it was moved or removed while in use: %w. Run the command again", err)
	case code == sqlite3.SQLITE_BUSY:
		err = fmt.Errorf("another process has kept it for %v: %w. Look for a suspended napctl or an open sqlite3", d.patience, err)
	case errors.Is(err, fs.ErrPermission), extended == sqlite3.SQLITE_IOERR_DELETE,
		code == sqlite3.SQLITE_READONLY, code == sqlite3.SQLITE_CANTOPEN, code == sqlite3.SQLITE_PERM:
		err = fmt.Errorf("user %d has no permission to use it: %w. Run napctl as its owner, or join a group that "+
			"may write the directory, %s* and lock; the directory must not be sticky or mounted read-only", os.Getuid(), err, databaseName)
	}
	return fmt.Errorf("state %s: %w", d.path(databaseName), err)
}
