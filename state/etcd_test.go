package state

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/peer"
)

// newPlace is an empty state. Its TTL is ample for a machine under load.
func newPlace(cluster *peer.Etcd) Etcd {
	return Etcd{Endpoints: cluster.Endpoints, Prefix: "/" + rand.Text(), TTL: time.Minute}
}

func openEtcd(t testing.TB, where Etcd) *Store {
	t.Helper()
	s, err := OpenEtcd(t.Context(), t.TempDir(), where)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestEtcdConforms(t *testing.T) {
	cluster := peer.StartEtcd(t, 1)
	conformance(t, func(*testing.T) opener {
		where := newPlace(cluster)
		return func(t *testing.T) *Store { return openEtcd(t, where) }
	})
}
