// Package scheduler says what napctl reads of a batch scheduler, in terms that suit them all: its nodes, its jobs
// with what they ask for, and its reservations. The slurm and pbs packages each have a [Client].
package scheduler

import (
	"context"
	"time"
)

// Client talks to one scheduler. It is safe for concurrent use.
type Client interface {
	Nodes(ctx context.Context) ([]Node, error)
	// Jobs lists the jobs that have not ended.
	Jobs(ctx context.Context) ([]Job, error)
	Reservations(ctx context.Context) ([]Reservation, error)
	// Cycle is the longest that the scheduler may take to start a job that it can start.
	Cycle(ctx context.Context) time.Duration
	// Drain keeps new jobs from a node that has just been read as InService or as DrainedByNapctl.
	Drain(ctx context.Context, node Node, reason string) error
	// Resume ends the drain of a node that has just been read as DrainedByNapctl, or takes off a stale mark.
	Resume(ctx context.Context, node Node) error
}

// CapReservations begins the name of each reservation that napctl makes for a cap.
const CapReservations = "napctl-cap-"

// Reservation sets some nodes aside for a time.
type Reservation struct {
	Name       string
	Start, End time.Time
	Hosts      []string
	// IsMaintenance says that the nodes are set aside so that nothing runs on them.
	IsMaintenance bool
	// IsShared says that other jobs may run on its nodes meanwhile, as when it has only some of their cores.
	IsShared bool
}
