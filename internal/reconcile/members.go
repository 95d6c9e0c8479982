package reconcile

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cluster"
	"github.com/napctl/napctl/internal/etcdconn"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/state"
)

// Members is the cluster as it is now. It is empty for a site with no etcd.
type Members struct {
	*cluster.View
	// Unassigned is the host list of the nodes that no member has, if there is any member.
	Unassigned string
	Fences     []state.Claim
	FenceAfter time.Duration
	// Cell is the top of the steering tree, or nil.
	Cell *steering.Part
}

// Members asks etcd, unless this process is one of them.
func (s *Site) Members(ctx context.Context) (Members, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return Members{}, err
	}
	m := Members{View: &cluster.View{}, Fences: Fences(s.Site, ledger, s.Now()), FenceAfter: s.Cluster.FenceAfter}
	if m.Cell, err = s.Hierarchy(ctx); err != nil {
		return m, err
	}
	if s.Crew != nil {
		m.View = s.Crew.View()
	} else if s.Etcd != nil {
		if m.View, err = s.lookAtCluster(ctx, ledger.Config); err != nil {
			return m, err
		}
	}
	if len(m.Members) > 0 {
		m.Unassigned = foldNodes(s.Fleet, filter(AllNodes(s.Fleet), func(id fleet.NodeID) bool { return m.OwnerOf(s.Fleet.Nodes[id].Name) == "" }))
	}
	return m, nil
}

func (s *Site) lookAtCluster(ctx context.Context, inForce string) (*cluster.View, error) {
	options := etcdconn.Options(*s.Etcd)
	client, err := etcdconn.Dial(ctx, s.Dir, options)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, options.TTL)
	defer cancel()
	view, err := cluster.Look(ctx, client, options.Prefix, inForce)
	if err != nil {
		return nil, etcdconn.Explain(options, err)
	}
	return view, nil
}
