package reconcile

import (
	"context"
	"path/filepath"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/state"
)

func openStore(ctx context.Context, site *config.Site, dir string) (*state.Store, error) {
	if site.Etcd != nil {
		return state.OpenEtcd(ctx, StateDir(site, dir), etcdOf(site, dir))
	}
	return state.Open(ctx, StateDir(site, dir))
}

// StateExists reports whether the configuration in dir has a state, and makes none.
func StateExists(ctx context.Context, site *config.Site, dir string) (bool, error) {
	if site.Etcd != nil {
		return state.ExistsInEtcd(ctx, etcdOf(site, dir))
	}
	return state.Exists(StateDir(site, dir))
}

// StateDir is where the state of the configuration in dir is kept or, with etcd, what is local of it.
func StateDir(site *config.Site, dir string) string { return startingAt(dir, site.Settings.StateDir) }

// StatePrefix tells apart, among configurations with one StateDir, those whose states differ. It is empty without etcd.
func StatePrefix(site *config.Site) string {
	if site.Etcd == nil {
		return ""
	}
	return site.Etcd.Prefix
}

func etcdOf(site *config.Site, dir string) state.Etcd {
	e := state.Etcd(*site.Etcd)
	for _, file := range []*string{&e.CAFile, &e.CertFile, &e.KeyFile} {
		if *file != "" {
			*file = startingAt(dir, *file)
		}
	}
	return e
}

func startingAt(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ReadLedger is cheap while nothing has changed. The caller must not alter what it gets.
func (s *Site) ReadLedger(ctx context.Context) (*state.Ledger, error) { return s.store.Ledger(ctx) }
