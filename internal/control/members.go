package control

import (
	"cmp"
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Members is the cluster as it is now. It is empty for a site with no etcd.
type Members struct {
	*cluster.View
	// Unassigned is the host list of the nodes that no member has, if there is any member.
	Unassigned string
	Fences     []Fence
	// Cell is the top of the steering tree, or nil.
	Cell *steering.Part
}

// ReadMembers asks etcd, unless this process is one of them.
func ReadMembers(ctx context.Context, w *workspace.Workspace) (Members, error) {
	stored, err := w.Store.Ledger(ctx)
	if err != nil {
		return Members{}, err
	}
	m := Members{View: &cluster.View{}}
	for _, claim := range fence.InForce(w.Config, stored, w.Now()) {
		m.Fences = append(m.Fences, Fence{claim, fence.End(w.Config, &claim)})
	}
	if m.Cell, err = ledger.Hierarchy(ctx, w); err != nil {
		return m, err
	}
	if w.Member != nil {
		m.View = w.Member.View()
	} else if w.Location.Etcd != nil {
		if m.View, err = lookAtCluster(ctx, w, stored.Config); err != nil {
			return m, err
		}
	}
	if len(m.Members) > 0 {
		m.Unassigned = nodeset.Fold(w.Config.Fleet, collect.Filter(nodeset.All(w.Config.Fleet), func(id fleet.NodeID) bool { return m.OwnerOf(w.Config.Fleet.Nodes[id].Name) == "" }))
	}
	return m, nil
}

func lookAtCluster(ctx context.Context, w *workspace.Workspace, inForce string) (*cluster.View, error) {
	options := etcdconn.Options(*w.Location.Etcd)
	client, err := etcdconn.Dial(ctx, w.Dir, options)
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

// Fence is a claimed command that may still reach its device, until a time.
type Fence struct {
	state.Claim
	Until time.Time
}

// Compare tells the cluster how this member's configuration stands to the one in force. In a state that has none in
// force yet, it puts its own in force instead. Otherwise only an apply does that.
func (c *Controller) Compare(ctx context.Context, stored *state.Ledger) error {
	w := c.Workspace
	if stored.Config != "" {
		return w.Member.ReportConfig(ctx, w.Digest(), stored.Config)
	}
	return w.Store.Amend(ctx, func(stored *state.Ledger) ([]state.Change, error) {
		stored.Config = cmp.Or(stored.Config, w.Digest())
		return nil, nil
	})
}

// ServeMembers does the work that other members ask of this one, until stop is called. stop cuts readings short at
// once, and commands after grace. using is called before each piece of work, and its done afterwards.
// This controller must never take the run lock, since losing that would bar its claims.
func (c *Controller) ServeMembers(using func() (done func())) (stop func(grace time.Duration)) {
	return c.dispatcher.Serve(using)
}

// SettleClaims drops the claims that are known to be over.
func (c *Controller) SettleClaims(ctx context.Context) error { return c.runner.SettleClaims(ctx) }
