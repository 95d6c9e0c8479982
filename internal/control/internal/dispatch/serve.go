package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/cluster"
)

const workMethod = "work"

// order is the same work for some nodes. Nodes go by name, since members may have discovered different ones.
type order struct {
	Config string `json:"config"`
	Nodes  string `json:"nodes"`
	work
}

// Serve does the work that other members ask of this one, until stop is called. stop cuts readings short at once, and commands after
// grace. using is called before each order, and its done afterwards.
func (c *Dispatcher) Serve(using func() (done func())) (stop func(grace time.Duration)) {
	var serving sync.RWMutex
	reloading := errors.New("member " + c.Member.Name() + " is reloading or stopping")
	commanding, endCommands := context.WithCancel(context.Background())
	looking, endLooks := context.WithCancel(context.Background())
	cluster.Handle(c.Member, workMethod, func(ctx context.Context, o order) ([]answer, error) {
		if !serving.TryRLock() {
			return nil, reloading
		}
		defer serving.RUnlock()
		defer using()()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		life := looking
		if o.Kind == sending || o.Kind == moving {
			life = commanding
		}
		defer context.AfterFunc(life, cancel)()
		if o.Config != c.Config() {
			return nil, errors.New("member " + c.Member.Name() + " has another configuration")
		}
		ids, err := find(c.Fleet, o.Nodes)
		if err != nil {
			return nil, err
		}
		outcomes := c.doAllHere(ctx, ids, o.work)
		if life.Err() != nil {
			return nil, reloading
		}
		return foldOutcomes(c.Fleet, ids, outcomes), nil
	})
	return func(grace time.Duration) {
		endLooks()
		defer endCommands()
		defer time.AfterFunc(grace, endCommands).Stop()
		serving.Lock()
	}
}

// find refuses a list with a name that this member does not know.
func find(f *fleet.Fleet, list string) ([]fleet.NodeID, error) {
	hosts, err := fleet.ExpandHosts(list)
	ids := make([]fleet.NodeID, len(hosts))
	for i, host := range hosts {
		var found bool
		ids[i], found = f.Lookup(host.Name)
		if !found {
			return nil, fmt.Errorf("no node is named %s", host.Name)
		}
	}
	return ids, err
}
