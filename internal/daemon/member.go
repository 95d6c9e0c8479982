package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/ledger"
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
	d.member, err = cluster.Join(ctx, cluster.Options{
		Client: client, Prefix: etcd.Prefix, TTL: etcd.TTL, Info: cluster.Info{Name: d.Name, Host: host, Sites: d.Sites, Config: notCompared},
	})
	if err != nil {
		_ = client.Close()
		return etcdconn.Explain(etcdconn.Options(*etcd), err)
	}
	d.leave = func() {
		d.member.Leave()
		_ = client.Close()
	}
	cluster.Handle(d.member, planMethod, func(context.Context, struct{}) (Plan, error) { return d.Board.Plan(), nil })
	return nil
}

// LeadersPlan is Plan for whichever member leads. If that one does not answer, it is this one's.
func (d *Daemon) LeadersPlan(ctx context.Context) Plan {
	if d.member != nil {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if plan, err := cluster.Call[Plan](ctx, d.member, d.member.View().Leader, planMethod, struct{}{}); err == nil {
			return plan
		}
	}
	return d.Board.Plan()
}

// leads is true for a daemon that is on its own.
func (d *Daemon) leads() bool { return d.member == nil || d.member.Leads() }

// whileLeading winds a round down when the daemon ceases to lead, and soon abandons it, since the next leader needs the lock.
func (d *Daemon) whileLeading(ctx context.Context, windDown <-chan struct{}, round func(context.Context, <-chan struct{}) error) error {
	if d.member == nil {
		return round(ctx, windDown)
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	windingDown, beginWindDown := context.WithCancel(ctx)
	defer beginWindDown()
	go func() {
		for view := d.member.View(); view.Leader == d.Name; view = d.member.View() {
			select {
			case <-view.Changed():
			case <-windDown:
				windDown = nil
				beginWindDown()
			case <-ctx.Done():
				return
			}
		}
		beginWindDown()
		wait.For(ctx, d.member.FailoverTime()/5)
		abandon()
	}()
	return round(ctx, windingDown.Done())
}

// objectionToObserving keeps a member that the others would not serve from recording every node as unreadable.
func (d *Daemon) objectionToObserving() error {
	if d.member == nil {
		return nil
	}
	if role := roleIn(d.member.View(), d.Name); role != leader && role != follower {
		return errors.New(cmp.Or(d.Board.Health().membership, "this member has not begun its work yet"))
	}
	return nil
}

// followCluster keeps a member's role and, for the leader, the others' work up to date.
func (g *generation) followCluster(ctx context.Context) {
	var (
		all             = groups.Of(g.forRounds.Workspace.Config.Fleet, g.base.Cluster.GroupSize)
		assigned, shown *cluster.View
		last            = &state.Ledger{}
		role            string
	)
	for first := true; first || wait.For(ctx, lookEvery); first = false {
		stored, err := g.forCallers.Workspace.ReadLedger(ctx)
		if err == nil {
			err = g.forCallers.Compare(ctx, stored)
		}
		view := g.daemon.member.View()
		if now := roleIn(view, g.daemon.Name); now != role && ctx.Err() == nil {
			// Once there is an accepted configuration, a member is refused only until it has loaded that.
			role = now
			if role != refused || err != nil || stored.Configuration == "" {
				g.announce(role, view)
			}
		}
		if view != shown {
			shown = view
			g.board.publish("fleet", struct{}{})
		}
		if err != nil {
			continue // The role tells of it.
		}
		if role == leader && view != assigned {
			err := g.daemon.member.Assign(ctx, view, g.base.Fleet, all, g.base.Cluster.RoundRobin)
			if err == nil {
				// Nodes that could not be reached may be within reach now.
				assigned = view
				signal(g.observeSoon)
			}
		}
		if stored != last {
			g.follow(stored, role)
		}
		last = stored
		_ = errors.Join(g.forCallers.SettleClaims(ctx), g.forRounds.SettleClaims(ctx)) // It is tried again at once.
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
		g.log.Info("leading")
		signal(g.observeSoon)
		signal(g.startSoon)
	case follower:
		g.log.Info("following", "leader", view.Leader)
	case refused:
		fault = "this member's configuration is not the one in force, so it gets no work. `napctl apply` puts one in force for every member"
	case cutOff:
		fault = "this member is cut off from etcd, or etcd has no quorum. It switches nothing until that ends"
	}
	if fault != "" {
		g.log.Error(fault)
	}
	g.board.update(func() { g.board.health.membership = fault })
}

// follow takes in what other members have done. Only the leader observes by itself.
func (g *generation) follow(stored *state.Ledger, role string) {
	if role != leader {
		signal(g.recallSoon)
		g.board.update(func() { g.board.health.Observed = stored.Observed })
	}
	if !ledger.SameFleet(g.base, g.basis, stored) {
		signal(g.outdated)
	}
}
