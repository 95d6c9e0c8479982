// Package problem has the one type for whatever keeps napctl from doing all of its job. The same values reach
// `napctl status`, the metrics, the daemon's health route and the notify blocks.
package problem

// Problem stays the same problem for as long as its Kind and its Subject do.
type Problem struct {
	Kind Kind `json:"kind"`
	// Subject is what has the problem, such as `queue "slurm"`, "clock" or the name of a demand.
	Subject string `json:"subject"`
	// Detail gives the cause, and what to do about it.
	Detail string `json:"detail"`
	// Owner is the holder of a lease that is ending.
	Owner string `json:"owner,omitempty"`
}

// Kind says what sort of problem it is. The values appear in JSON and in the metrics.
type Kind string

// An observation finds these kinds.
const (
	// PendingChange is a change of the files that no apply has accepted yet.
	PendingChange Kind = "pending_change"
	// Source is a scheduler, a discover block, a signal or another source of facts that cannot be read.
	Source Kind = "source"
	// Drain is a node that napctl has drained, and that has since left every queue block.
	Drain Kind = "drain"
	// Manager is a manager whose sensor, policy or command fails.
	Manager Kind = "manager"
	// Alert is what a policy has to tell people, by the action notify.
	Alert Kind = "alert"
	// Identity is doubt about which machine a node is.
	Identity Kind = "identity"
	// VM is a hypervisor that cannot be listed, or a VM that runs on two hosts.
	VM Kind = "vm"
	// State is a state that is a copy, or has moved.
	State Kind = "state"
	// Clock is a clock that has jumped ahead.
	Clock Kind = "clock"
	// Secrets is a secret that cannot be read.
	Secrets Kind = "secrets"
	// Measurement is a meter that cannot be read, or anything else that leaves a gap in the energy accounts.
	Measurement Kind = "measurement"
	// Overdraw is a cap whose nodes were measured above its watts.
	Overdraw Kind = "overdraw"
)

// A run finds these kinds.
const (
	// Step is a node or a VM whose last start, stop or login failed.
	Step Kind = "step"
	// Hook is a node whose before_stop, undo or after_start command failed when it was last run.
	Hook Kind = "hook"
	// Quarantine is a node that is left out for its failed boots.
	Quarantine Kind = "quarantine"
	// Run is an error that ended a run as a whole, or that keeps the daemon from running.
	Run Kind = "run"
	// Unmet is a demand that cannot be met.
	Unmet Kind = "unmet"
	// Hazard is a hazard whose stops are withheld.
	Hazard Kind = "hazard"
	// Cap is a cap that stays exceeded.
	Cap Kind = "cap"
	// LeaseEnding is a lease that ends soon.
	LeaseEnding Kind = "lease_ending"
)

// TheRun is the Subject of a run's own failure.
const TheRun = "the run"

// Count returns the number of problems of each kind. It includes the zeros, so that no metric comes and goes.
func Count(problems []Problem) map[string]int {
	counts := map[string]int{}
	for _, kind := range []Kind{PendingChange, Source, Drain, Manager, Alert, Identity, VM, State, Clock, Secrets, Measurement, Overdraw, Step, Hook, Quarantine, Run, Unmet, Hazard, Cap, LeaseEnding} {
		counts[string(kind)] = 0
	}
	for _, p := range problems {
		counts[string(p.Kind)]++
	}
	return counts
}

// New returns a problem with no owner.
func New(kind Kind, subject, detail string) Problem {
	return Problem{Kind: kind, Subject: subject, Detail: detail}
}

// IsPendingChange reports whether that is the problem's kind.
func (p Problem) IsPendingChange() bool { return p.Kind == PendingChange }
