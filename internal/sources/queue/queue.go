// Package queue is the source of demand for Slurm and PBS. It reads their nodes and jobs, works out how many nodes
// the jobs need, and takes nodes out of service and back.
package queue

import (
	"fmt"
	"time"
)

// Node is a machine as its scheduler sees it.
type Node struct {
	Name string
	// Busy, if set, says why the node must not be stopped: it has a job, or is in
	// a state that is not known to be free of one.
	Busy string
	// Occupied nodes are of no use to a job that is waiting.
	Occupied bool
	// HasJobs is narrower than Busy and Occupied, which also hold for a node that is only reserved.
	HasJobs bool
	Service serviceState
	// HasStaleMark says that somebody has ended napctl's drain and left its note, by
	// which the next drain would pass for napctl's too. Resume takes it off.
	HasStaleMark bool
	// Slurmd is when the node's slurmd last started, as Slurm has heard it. It is zero for a scheduler that does not tell.
	// IsSilent says that the scheduler has had no answer from the node.
	Slurmd   time.Time
	IsSilent bool

	CPUs, GPUs           int
	MemoryMB             int64
	Partitions, Features []string

	// note is the scheduler's remark on the node, less napctl's part.
	note string
	// isPro tells PBS Professional and OpenPBS from Torque.
	isPro bool
}

// Objection says why the scheduler forbids a stop of the node, if it does. Whoever has drained a node may be at work on it.
func (n Node) Objection() string {
	switch {
	case n.Busy != "" || n.Service != drainedByOthers:
		return n.Busy
	case n.note == "":
		return "somebody else has taken it out of service"
	default:
		return fmt.Sprintf("somebody else has taken it out of service (%.80s)", n.note)
	}
}

// HasRegistered reports whether the scheduler has heard from the node since it told an earlier Slurmd, which may be zero.
// A node that is resumed before that is set DOWN, as one that has rebooted unexpectedly.
func (n Node) HasRegistered(earlier time.Time) bool {
	// The time is by the node's own clock, which may have been set back.
	return earlier.IsZero() || n.Slurmd.Unix() > 0 && !n.Slurmd.Equal(earlier) && !n.IsSilent
}

// serviceState says whether a scheduler may give a node jobs, and if not whose doing that is.
type serviceState uint8

// The kinds of service.
const (
	inService serviceState = iota
	drainedByNapctl
	drainedByOthers
)

// drainNote is how napctl knows its own drains, whichever run made them.
const drainNote = "napctl: power saving"

// Job is a job that has not ended.
type Job struct {
	// IDs holds the job's own, and that of its array.
	IDs []string
	// User is its owner, if the scheduler tells.
	User string
	// Since is when it could first have started, or zero if that is not known.
	Since time.Time
	// Hosts are those that it runs on.
	Hosts []string
	// Waits is what it is waiting for. It is empty if more nodes would not start it.
	Waits []jobRequest
}

// jobRequest is some nodes that are alike.
type jobRequest struct {
	// Nodes is how many different ones a copy takes, and CPUs what it takes of them in all.
	Nodes, CPUs int
	// Copies is more than one for an array.
	Copies int

	// These are for each node.
	LeastCPUs, LeastGPUs int
	LeastMemoryMB        int64
	// A node must be in one of Partitions, if there are any, and have one feature of each of Features.
	Partitions []string
	Features   [][]string
	// Required and Excluded are names of nodes.
	Required, Excluded []string
}
