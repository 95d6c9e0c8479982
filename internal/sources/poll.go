package sources

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// Poller is a Source that asks something outside napctl during each observation.
type Poller interface {
	// Name is what messages call the thing that is asked, such as `queue "slurm"`. `napctl validate --connect`
	// has a row for each poller that has a name.
	Name() string
	// Nodes are those whose work only this source knows of.
	Nodes() []fleet.NodeID
	// Poll adds what it finds to r. After an error the source's nodes count as busy, the demand that it
	// last stored stands, and the failure is a problem.
	Poll(ctx context.Context, in PollInput, r *Reading) error
}

// PollInput is the observation so far.
type PollInput struct {
	Workspace *workspace.Workspace
	Ledger    *state.Ledger
	Records   []state.Record
	// ReadsOff waits until the devices have been read, which otherwise goes on at the same time as the poll.
	ReadsOff func(fleet.NodeID) bool
}

// Judged is a fleet as it was found. Its slices are by node.
type Judged struct {
	At       time.Time
	Ledger   *workspace.LedgerIndex
	Records  []state.Record
	Statuses []planner.Status
}

// ErrNotListed marks an error in Reading.Busy that is doubt and not work, as when the source did not list the node.
var ErrNotListed = errors.New("not listed")

// Reading is what the pollers have found.
type Reading struct {
	// Busy says why a running node must not be stopped, and Unready why it does not count as ready yet.
	Busy, Unready map[fleet.NodeID]error
	// Jobs describes the work that a stop of a node would kill.
	Jobs map[fleet.NodeID][]string
	// States has each node's state in the words of its scheduler.
	States map[fleet.NodeID]string
	// TakenOut says why somebody else has taken a node out of service.
	TakenOut map[fleet.NodeID]string
	// Waiting has, by the name of a queue, the jobs that wait for nodes.
	Waiting  map[string][]Backlog
	Problems []problem.Problem
	// Edits put into the ledger what Source.Demands will go by. Each is called once for every copy of the ledger.
	Edits []func(*state.Ledger) []state.Change
	// OnceJudged has the work that must know which nodes can be used. It may add to Edits.
	OnceJudged []func(Judged)
}

// Backlog is the jobs that wait for the same partitions.
type Backlog struct {
	// Nodes has, in order, the queue's nodes that are in those partitions.
	Nodes []fleet.NodeID
	// Since has when each job began to wait, or zero if that is not known.
	Since []time.Time
}

// NewReading returns one that has found nothing.
func NewReading() *Reading {
	return &Reading{
		Busy: map[fleet.NodeID]error{}, Unready: map[fleet.NodeID]error{}, Jobs: map[fleet.NodeID][]string{},
		States: map[fleet.NodeID]string{}, TakenOut: map[fleet.NodeID]string{}, Waiting: map[string][]Backlog{},
	}
}

// Poll asks each poller in turn.
func (set Set) Poll(ctx context.Context, in PollInput) *Reading {
	r := NewReading()
	for _, poller := range Of[Poller](set) {
		edits, later := r.Edits, r.OnceJudged
		if err := poller.Poll(ctx, in, r); err != nil {
			r.Edits, r.OnceJudged = edits, later
			r.Problems = append(r.Problems, problem.New(problem.Source, poller.Name(),
				"it cannot be read, so its nodes count as busy and its demand stays as it was: "+err.Error()))
			for _, id := range poller.Nodes() {
				r.NoteUnread(id, poller.Name())
			}
		}
	}
	return r
}

// NoteUnread makes a node busy because the named source, which may have given it work, cannot be read.
func (r *Reading) NoteUnread(id fleet.NodeID, name string) {
	r.Busy[id], r.Jobs[id] = errors.New(name+" cannot be read"), UnknownJobs(name)
}

// UnknownJobs is the entry of Reading.Jobs for a node whose source cannot be read.
func UnknownJobs(name string) []string {
	return []string{"any jobs of " + name + ", which cannot be read"}
}

// Apply makes the edits, and returns their journal entries.
func (r *Reading) Apply(ledger *state.Ledger) (changes []state.Change) {
	for _, edit := range r.Edits {
		changes = append(changes, edit(ledger)...)
	}
	return changes
}

// StoreQuotas has the ledger keep a source's demand under a key, in the place of what it had.
func (r *Reading) StoreQuotas(f *fleet.Fleet, key string, quotas []Quota) {
	var stored []state.QueueDemand
	for _, q := range quotas {
		stored = append(stored, state.QueueDemand{Name: q.Name, Nodes: nodeset.Fold(f, q.Pool), Count: q.Count, From: q.From, Until: q.Until, Obstacle: q.Obstacle})
	}
	r.Edits = append(r.Edits, func(ledger *state.Ledger) []state.Change {
		delete(ledger.Queues, key)
		if len(stored) > 0 && ledger.Queues == nil {
			ledger.Queues = map[string][]state.QueueDemand{key: stored}
		} else if len(stored) > 0 {
			ledger.Queues[key] = stored
		}
		return nil
	})
}

// StoredQuotas returns what StoreQuotas last kept under a key.
func StoredQuotas(site *config.Site, ledger *state.Ledger, key string) (quotas []Quota) {
	for _, stored := range ledger.Queues[key] {
		quotas = append(quotas, Quota{
			Name: stored.Name, Pool: site.ResolveList(stored.Nodes), Count: stored.Count, From: stored.From, Until: stored.Until, Obstacle: stored.Obstacle,
		})
	}
	return quotas
}

// Finish does the work in OnceJudged, and makes the edits which that adds to the ledger that was judged by.
func (r *Reading) Finish(found Judged) {
	made := len(r.Edits)
	for _, work := range r.OnceJudged {
		work(found)
	}
	for _, edit := range r.Edits[made:] {
		edit(found.Ledger.Ledger)
	}
}
