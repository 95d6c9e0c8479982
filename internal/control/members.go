package control

import (
	"cmp"
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Members is the cluster as it is now. It is empty for a site with no etcd.
type Members struct {
	*cluster.View
	// Unassigned is the host list of the nodes that no member has, if there is any member.
	Unassigned string
	Fences     []state.Claim
	// Cell is the top of the steering tree, or nil.
	Cell *steering.Part
}

// Members asks etcd, unless this process is one of them.
func (s *Site) Members(ctx context.Context) (Members, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return Members{}, err
	}
	m := Members{View: &cluster.View{}, Fences: fence.InForce(s.Site, ledger, s.Now())}
	if m.Cell, err = s.Hierarchy(ctx); err != nil {
		return m, err
	}
	if s.Crew != nil {
		m.View = s.Crew.View()
	} else if s.State.Etcd != nil {
		if m.View, err = s.lookAtCluster(ctx, ledger.Config); err != nil {
			return m, err
		}
	}
	if len(m.Members) > 0 {
		m.Unassigned = nodeset.Fold(s.Fleet, filter(AllNodes(s.Fleet), func(id fleet.NodeID) bool { return m.OwnerOf(s.Fleet.Nodes[id].Name) == "" }))
	}
	return m, nil
}

func (s *Site) lookAtCluster(ctx context.Context, inForce string) (*cluster.View, error) {
	options := etcdconn.Options(*s.State.Etcd)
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

// PutInForce makes the site's configuration the one that members must have, in a state that has none. Otherwise only an apply does.
func (s *Site) PutInForce(ctx context.Context) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		ledger.Config = cmp.Or(ledger.Config, s.digest())
		return nil, nil
	})
}

// Compare tells the crew how this member's configuration stands to the one in force.
func (s *Site) Compare(ctx context.Context, ledger *state.Ledger) error {
	return s.Crew.ReportConfig(ctx, s.digest(), ledger.Config)
}

// IsInForce reports whether the site's configuration is the one that members must have.
func (s *Site) IsInForce(ledger *state.Ledger) bool { return ledger.Config == s.digest() }

// ServeCrew does the work that other members ask of this one, until stop. That cuts readings short at once, and commands after grace.
// Each order is done between the two calls of using. The site must never take the run lock, whose loss would bar its claims.
func (s *Site) ServeCrew(using func() (done func())) (stop func(grace time.Duration)) {
	return s.crew.Serve(using)
}
