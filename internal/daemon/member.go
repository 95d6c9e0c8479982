package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/ha/groups"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
)

const (
	planMethod = "plan"
	// notCompared stands for the digest of a member's configuration until its loops have begun.
	notCompared = "none yet"
)

// join makes the daemon a member. It has no work until its loops have compared its configuration.
func (d *Daemon) join(ctx context.Context, etcd *config.Etcd) error {
	client, err := etcdconn.Dial(ctx, ".", etcdconn.Options(*etcd))
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // Only to tell a person where to look.
	d.crew, err = cluster.Join(ctx, cluster.Options{
		Client: client, Prefix: etcd.Prefix, TTL: etcd.TTL, Info: cluster.Info{Name: d.Name, Host: host, Sites: d.Sites, Config: notCompared},
	})
	if err != nil {
		_ = client.Close()
		return etcdconn.Explain(etcdconn.Options(*etcd), err)
	}
	d.leave = func() {
		d.crew.Leave()
		_ = client.Close()
	}
	cluster.Handle(d.crew, planMethod, func(context.Context, struct{}) (Plan, error) { return d.Plan(), nil })
	return nil
}

// LeadersPlan is Plan for whichever member leads. If that one does not answer, it is this one's.
func (d *Daemon) LeadersPlan(ctx context.Context) Plan {
	if d.crew != nil {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if plan, err := cluster.Call[Plan](ctx, d.crew, d.crew.View().Leader, planMethod, struct{}{}); err == nil {
			return plan
		}
	}
	return d.Plan()
}

// leads is true for a daemon that is on its own.
func (d *Daemon) leads() bool { return d.crew == nil || d.crew.Leads() }

// whileLeading drains a round when the daemon ceases to lead, and soon abandons it, since the next leader needs the lock.
func (d *Daemon) whileLeading(ctx context.Context, drain <-chan struct{}, round func(context.Context, <-chan struct{}) error) error {
	if d.crew == nil {
		return round(ctx, drain)
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	draining, beginDrain := context.WithCancel(ctx)
	defer beginDrain()
	go func() {
		for view := d.crew.View(); view.Leader == d.Name; view = d.crew.View() {
			select {
			case <-view.Changed():
			case <-drain:
				drain = nil
				beginDrain()
			case <-ctx.Done():
				return
			}
		}
		beginDrain()
		wait.For(ctx, d.crew.FailoverTime()/5)
		abandon()
	}()
	return round(ctx, draining.Done())
}

// objectionToObserving keeps a member that the others would not serve from recording every node as unreadable.
func (d *Daemon) objectionToObserving() error {
	if d.crew == nil {
		return nil
	}
	if role := roleIn(d.crew.View(), d.Name); role != leader && role != follower {
		return errors.New(cmp.Or(d.Health().membership, "this member has not begun its work yet"))
	}
	return nil
}

// takePart keeps a member's role and, for the leader, the others' work up to date.
func (g *generation) takePart(ctx context.Context) {
	var (
		all             = groups.Of(g.own.Fleet, g.own.Cluster.GroupSize)
		assigned, shown *cluster.View
		last            = &state.Ledger{}
		role            string
	)
	for first := true; first || wait.For(ctx, lookEvery); first = false {
		ledger, err := g.shared.ReadLedger(ctx)
		if err == nil && ledger.Config == "" {
			err = g.shared.PutInForce(ctx)
		} else if err == nil {
			err = g.shared.Compare(ctx, ledger)
		}
		view := g.crew.View()
		if now := roleIn(view, g.Name); now != role && ctx.Err() == nil {
			// Once there is an accepted configuration, a member is refused only until it has loaded that.
			role = now
			if role != refused || err != nil || ledger.Configuration == "" {
				g.announce(role, view)
			}
		}
		if view != shown {
			shown = view
			g.publish("fleet", struct{}{})
		}
		if err != nil {
			continue // The role tells of it.
		}
		if role == leader && view != assigned && g.crew.Assign(ctx, view, g.own.Fleet, all, g.own.Cluster.RoundRobin) == nil {
			// Nodes that could not be reached may be within reach now.
			assigned = view
			poke(g.observeSoon)
		}
		if ledger != last {
			g.follow(ledger, role)
		}
		last = ledger
		_ = errors.Join(g.shared.SettleClaims(ctx), g.own.SettleClaims(ctx)) // It is tried again at once.
	}
}

const (
	leader   = "leader"
	follower = "member"
	refused  = "refused"
	cutOff   = "cut_off"
)

func roleIn(view *cluster.View, name string) string {
	switch self := view.Find(name); {
	case self == nil:
		return cutOff
	case self.Config == notCompared:
		return ""
	case self.Refused:
		return refused
	case view.Leader == name:
		return leader
	default:
		return follower
	}
}

func (g *generation) announce(role string, view *cluster.View) {
	fault := ""
	switch role {
	case leader:
		g.Log.Info("leading")
		poke(g.observeSoon)
		poke(g.startSoon)
	case follower:
		g.Log.Info("following", "leader", view.Leader)
	case refused:
		fault = "this member's configuration is not the one in force, so it gets no work. `napctl apply` puts one in force for every member"
	case cutOff:
		fault = "this member is cut off from etcd, or etcd has no quorum. It switches nothing until that ends"
	}
	if fault != "" {
		g.Log.Error(fault)
	}
	g.post(func() { g.health.membership = fault })
}

// follow takes in what other members have done. Only the leader observes by itself.
func (g *generation) follow(ledger *state.Ledger, role string) {
	if role != leader {
		poke(g.recallSoon)
		g.post(func() { g.health.Observed = ledger.Observed })
	}
	if !control.SameFleet(g.base, g.basis, ledger) {
		poke(g.outdated)
	}
}
