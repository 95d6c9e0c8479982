// Package queue reads batch schedulers, works out the demand of their jobs, and
// takes their nodes out of service and back.
package queue

import "time"

// Node is a machine as its scheduler sees it.
type Node struct {
	Name string
	// Busy, if set, says why the node must not be stopped: it has a job, or is in
	// a state that is not known to be free of one.
	Busy string
	// Occupied nodes are of no use to a job that is waiting.
	Occupied bool
	Service  Service
	// HasStaleMark says that somebody has ended napctl's drain and left its note, by
	// which the next drain would pass for napctl's too. Resume takes it off.
	HasStaleMark bool

	CPUs, GPUs           int
	MemoryMB             int64
	Partitions, Features []string

	// note is the scheduler's remark on the node, less napctl's part.
	note string
	// isPro tells PBS Professional and OpenPBS from Torque.
	isPro bool
}

// Service says whether a scheduler may give a node jobs, and if not whose doing that is.
type Service uint8

// The kinds of service.
const (
	InService Service = iota
	DrainedByNapctl
	DrainedByOthers
)

// drainNote is how napctl knows its own drains, whichever run made them.
const drainNote = "napctl: power saving"

// Job is a job that has not ended.
type Job struct {
	// IDs holds the job's own, and that of its array.
	IDs []string
	// Since is when it could first have started, or zero if that is not known.
	Since time.Time
	// Hosts are those that it runs on.
	Hosts []string
	// Waits is what it is waiting for. It is empty if more nodes would not start it.
	Waits []Ask
}

// Ask is some nodes that are alike.
type Ask struct {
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
