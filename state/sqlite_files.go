package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const (
	databaseName = "state.db"
	rollbackName = databaseName + "-journal"
	lockName     = "lock"
	// A file of its own, because closing any descriptor of a file drops its lock on NFS.
	holderName = lockName + "-holder"
)

func (d *database) path(name string) string { return filepath.Join(d.dir, name) }

// ensureFile creates a file unless there is one. It takes its name only when
// it has its permissions, and when fill, if any, has given it its contents.
func (d *database) ensureFile(name string, fill func(path string) error) error {
	if _, err := os.Stat(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := d.createTemporary(name)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := file.Close(); err != nil {
		return err
	}
	if fill != nil {
		if err := fill(file.Name()); err != nil {
			return err
		}
	}
	// Unlike a rename, a link leaves alone the file of a process that got there first.
	if err := os.Link(file.Name(), d.path(name)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// createTemporary makes a file for whoever may use the directory, whatever the umask.
func (d *database) createTemporary(name string) (*os.File, error) {
	dir, err := os.Stat(d.dir)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(d.dir, "."+name+".*")
	if err != nil {
		return nil, err
	}
	mode, ids := dir.Mode()&0o666|0o600, dir.Sys().(*syscall.Stat_t)
	// Only root may give a file away, and only a member may give it to a group.
	if file.Chown(int(ids.Uid), int(ids.Gid)) != nil && file.Chown(-1, int(ids.Gid)) != nil {
		others := mode & 0o006
		mode = 0o600 | others<<3 | others // The group's rights were meant for another group.
	}
	if err := file.Chmod(mode); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}
