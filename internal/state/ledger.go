package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Ledger is what is remembered of the site as a whole. Its JSON form is part of the stored format.
type Ledger struct {
	// Site is a random name that a state is given when it is created. Export and import keep it.
	Site string `json:"site"`
	// Applied is false until the first apply: an empty state may be a wrong directory.
	Applied bool `json:"applied,omitzero"`
	// Accepted is the digest of the last configuration that an apply accepted. Configuration is the key of
	// the note that holds that configuration, and is empty in a state that format 1 left.
	Accepted      string `json:"accepted,omitzero"`
	Configuration string `json:"configuration,omitzero"`
	// Home is the store in which that apply ran. In any other store the state is a copy.
	Home Home `json:"home,omitzero"`
	// MovedTo says where the site's state is kept now, if that is no longer here.
	MovedTo string `json:"moved_to,omitzero"`
	// LastRun is the time of the last run whose clock was plausible.
	LastRun time.Time `json:"last_run,omitzero"`
	// GiveWay is the time until which unattended runs leave the run lock to an administrator who waits for it.
	GiveWay time.Time `json:"give_way,omitzero"`
	// Observed is when the devices were last read.
	Observed time.Time `json:"observed,omitzero"`

	Leases []Lease `json:"leases,omitempty"`
	// LastLease is the highest ID that a lease has had.
	LastLease int `json:"last_lease,omitzero"`
	// Managers is keyed by the name of each manager's object.
	Managers map[string]Manager `json:"managers,omitempty"`
	// Signals is keyed by the name of each signal, and Conditions by that of each demand which follows any. The
	// key for a cap is as in `cap "ups"`.
	Signals    map[string]Signal    `json:"signals,omitempty"`
	Conditions map[string]Condition `json:"conditions,omitempty"`
	// Turn counts the changes of the managers' demand and of the signals' effects, so that a run can notice them.
	Turn  int    `json:"turn,omitzero"`
	Holds []Hold `json:"holds,omitempty"`

	// Caps has those that people have set, and LastCap is the highest ID that one has had.
	Caps    []Cap `json:"caps,omitempty"`
	LastCap int   `json:"last_cap,omitzero"`
	// Overdraws is by the name of a cap, and Stretches by that of a flexible demand.
	Overdraws map[string]Overdraw  `json:"overdraws,omitempty"`
	Stretches map[string][]Stretch `json:"stretches,omitempty"`
	// Maintenance has the restarts and stops that wait for their nodes to be idle, or were interrupted.
	Maintenance []Maintenance `json:"maintenance,omitempty"`
	// Overlays has at most one overlay for each node and kind of need.
	Overlays []Overlay `json:"overlays,omitempty"`

	Pause     *Pause     `json:"pause,omitempty"`
	Emergency *Emergency `json:"emergency,omitempty"`

	// Queues has the last demand of each scheduler, and Discovered the last listing of each discover block.
	Queues     map[string][]QueueDemand      `json:"queues,omitempty"`
	Discovered map[string]devicelist.Listing `json:"discovered,omitempty"`

	// Trials is by the name of a queue.
	Trials map[string]Trials `json:"trials,omitempty"`
	// OutsideNodes has, by the name of a queue, the host list of the site's nodes that its scheduler lists and that no queue block has.
	OutsideNodes map[string]string `json:"outside_nodes,omitempty"`
	// VMs is in order of name. Consolidated is when a run last rearranged the VMs as a whole.
	VMs          []Submission `json:"vms,omitempty"`
	Consolidated time.Time    `json:"consolidated,omitzero"`

	// Config is the digest of the configuration that members must have. Epoch counts the runs, and the times that a run
	// withdrew its commands. Config, Epoch and Claims are used only in etcd.
	Config string  `json:"config,omitzero"`
	Epoch  int     `json:"epoch,omitzero"`
	Claims []Claim `json:"claims,omitempty"`
	// Steering is nil until a request has been routed.
	Steering *Steering `json:"steering,omitempty"`

	// UsedPlans has the expiry of each saved plan that was applied, by its ID.
	UsedPlans map[string]time.Time `json:"used_plans,omitempty"`
	// Told lists, for each notifier, the keys of the problems that have been reported to it.
	Told map[string][]string `json:"told,omitempty"`
	// Unrecorded says, by the subject of the problem, why something is missing from the energy accounts: a meter's readings, or the rates.
	Unrecorded map[string]string `json:"unrecorded,omitempty"`
}

// SlurmKeeper is the Keeper of the leases for the nodes that Slurm's power saving has resumed.
const SlurmKeeper = "slurm power saving"

// Lease is a demand for some nodes that belongs to somebody, and ends by itself.
type Lease struct {
	ID     int      `json:"id"`
	Owner  string   `json:"owner"`
	Nodes  []string `json:"nodes"`
	Shared bool     `json:"shared,omitzero"`
	Reason string   `json:"reason,omitzero"`
	// From is the host list or tag that the nodes were picked from, if they were.
	From string `json:"from,omitzero"`
	// Kind is what was asked for, if the nodes were found by a Route.
	Kind  string `json:"kind,omitzero"`
	Route *Route `json:"route,omitempty"`
	// Keeper, if set, is the program that ends the lease. With Job it is the kind of the job's scheduler.
	Keeper string `json:"keeper,omitzero"`
	Job    string `json:"job,omitzero"`
	// Unlisted is when the scheduler gave an empty list of jobs, if it has not listed Job since.
	Unlisted time.Time `json:"unlisted,omitzero"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
}

// QueueDemand is a demand for Count of the nodes in a host list.
type QueueDemand struct {
	Name  string `json:"name"`
	Nodes string `json:"nodes"`
	Count int    `json:"count"`
	// From and Until, if set, say when it applies.
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Obstacle, if set, says why no nodes can serve it. It then has none.
	Obstacle string `json:"obstacle,omitzero"`
}

// Trials is what a scheduler has shown of the nodes that its waiting jobs cannot use. Its host lists have the scheduler's names.
type Trials struct {
	// Idle has the nodes that are on for waiting jobs, and have been given none.
	Idle []IdleNodes `json:"idle,omitempty"`
	Jobs []JobTrial  `json:"jobs,omitempty"`
}

// IdleNodes were first seen so at the same time.
type IdleNodes struct {
	Nodes string    `json:"nodes"`
	Since time.Time `json:"since"`
}

// JobTrial is the search for nodes that will run some jobs.
type JobTrial struct {
	// Jobs is a host list of their IDs.
	Jobs string `json:"jobs"`
	// Failed has the nodes that have not run them in this round, and Tried those of any round.
	Failed string `json:"failed,omitzero"`
	Tried  string `json:"tried,omitzero"`
	// Rounds counts the rounds in which every kind of node has failed. The next begins at RestsUntil.
	Rounds     int       `json:"rounds,omitzero"`
	RestsUntil time.Time `json:"rests_until,omitzero"`
}

// Pause stops all unattended switching.
type Pause struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
	// Until is zero for a pause that only unpause ends.
	Until time.Time `json:"until,omitzero"`
}

// Emergency is the last emergency shutdown. Until it ends, no other run may switch a node.
type Emergency struct {
	Run   string    `json:"run"`
	By    string    `json:"by"`
	Until time.Time `json:"until"`
}

// Overlay is a need that a node has on top of those in the configuration.
type Overlay struct {
	Node string `json:"node"`
	// Kind is "run", "on" or "off".
	Kind string `json:"kind"`
	// AnyOf has host lists. The need holds when all the nodes of one of them count.
	AnyOf  []string  `json:"any_of"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// Home is the identity of a store, which tells it from its copies.
type Home struct {
	// Place is a directory, or a prefix in one etcd cluster.
	Place string `json:"place"`
	// File is the inode of a database, which a rename or another mount keeps and a copy does not.
	File uint64 `json:"file,omitzero"`
}

// Claim says that a process may be about to send a command to some devices. It is stored just before the command and
// removed just after. Only etcd, where the lock can be lost, has claims. Its JSON form is part of the stored format.
type Claim struct {
	// Sender is a random name of the process. By describes the process to a person.
	Sender string `json:"sender"`
	By     string `json:"by"`
	// Epoch is the ledger's when the claim was made.
	Epoch int `json:"epoch"`
	// Action is the step's action. For a step of a VM, Nodes has the VM's hosts.
	Action string    `json:"action"`
	VM     string    `json:"vm,omitzero"`
	Nodes  []string  `json:"nodes"`
	Since  time.Time `json:"since"`
}

func (c Claim) equals(other Claim) bool {
	return c.Sender == other.Sender && c.Epoch == other.Epoch && c.Action == other.Action && c.VM == other.VM &&
		slices.Equal(c.Nodes, other.Nodes) && c.Since.Equal(other.Since)
}

// Name is what plans and the history call the lease.
func (l *Lease) Name() string { return fmt.Sprintf("lease %d of %s", l.ID, l.Owner) }

// Describe says who has leased the nodes, and until when.
func (l *Lease) Describe() string {
	verb := "leased"
	if l.Shared {
		verb = "shared"
	}
	return phrase.WithReason(fmt.Sprintf("%s by %s until %s", verb, l.Owner, timetext.Short(l.Until)), l.Reason)
}

// Describe says who paused the site, and until when.
func (p *Pause) Describe() string {
	until := "`napctl unpause`"
	if !p.Until.IsZero() {
		until = timetext.Short(p.Until)
	}
	return phrase.WithReason(fmt.Sprintf("paused by %s until %s", p.By, until), p.Reason)
}

// Describe says whose command may still reach a device.
func (c *Claim) Describe() string {
	return fmt.Sprintf("%s claimed the step %q on %s, and may yet send it", c.By, strings.TrimSpace(c.Action+" "+c.VM), timetext.Short(c.Since))
}

// SubmissionIndex returns where in VMs the submission of a VM is, or would be inserted.
func (l *Ledger) SubmissionIndex(name string) (i int, found bool) {
	return slices.BinarySearchFunc(l.VMs, name, func(s Submission, name string) int { return strings.Compare(s.Name, name) })
}

// Submission returns nil for a VM that has not been submitted.
func (l *Ledger) Submission(name string) *Submission {
	if i, found := l.SubmissionIndex(name); found {
		return &l.VMs[i]
	}
	return nil
}
