// Package sharedfile creates files that every user of their directory can use. A file gets the directory's owner, group and
// permissions, whatever the umask, before it gets its name. So a run as root does not lock other users out of the state.
package sharedfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Ensure creates a file unless there is one. If fill is not nil, it gives the file its contents first.
func Ensure(path string, fill func(temporary string) error) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := CreateTemporary(path)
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
	err = os.Link(file.Name(), path)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Replace writes a file atomically, unless it has the text already.
func Replace(path string, text []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	file, err := CreateTemporary(path)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// CreateTemporary makes a file that the caller will rename to path.
func CreateTemporary(path string) (*os.File, error) {
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return nil, err
	}
	mode, ids := dir.Mode()&0o666|0o600, dir.Sys().(*syscall.Stat_t)
	// Only root may give a file away, and only a member may give it to a group.
	if err = file.Chown(int(ids.Uid), int(ids.Gid)); err != nil {
		err = file.Chown(-1, int(ids.Gid))
	}
	if err != nil {
		others := mode & 0o006
		mode = 0o600 | others<<3 | others // The group's rights were meant for another group.
	}
	if err := file.Chmod(mode); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}
