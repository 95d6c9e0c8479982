package state

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Home says which store this is.
func (s *Store) Home(ctx context.Context) (Home, error) {
	home, err := s.backend.home(ctx)
	return home, s.failure(err)
}

// IsSameStore is true of a database that has been renamed, or is reached by another path.
func (h Home) IsSameStore(other Home) bool {
	return h.File == other.File && (h.File != 0 || h.Place == other.Place)
}

func (d *database) home(context.Context) (Home, error) {
	info, err := os.Stat(d.path(databaseName))
	if err != nil {
		return Home{}, err
	}
	dir, err := filepath.EvalSymlinks(d.dir)
	return Home{Place: dir, File: info.Sys().(*syscall.Stat_t).Ino}, err
}

func (e *etcdState) home(ctx context.Context) (Home, error) {
	cluster, err := e.log.ClusterID(ctx)
	return Home{Place: fmt.Sprintf("%s in the etcd cluster %x", e.prefix, cluster)}, err
}
