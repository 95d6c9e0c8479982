package executor

import (
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// ErrVetoed is what a Send or a Move is answered with, wrapped, if the driver held the command back.
var ErrVetoed = errors.New("withheld")

// ErrAbandoned is for a command that may or may not have been sent, and that is now vetoed.
var ErrAbandoned = errors.New("its member gave no answer, and the command was not sent again")

// ErrUnchecked is in the answer to a CheckReady that could not be run, and so says nothing of the node.
var ErrUnchecked = errors.New("it cannot be checked")

// Command is something for the driver to do. It must give Handle exactly one
// Reply for each. Neither a node nor a VM ever has two commands outstanding.
type Command struct {
	Kind CommandKind
	Node fleet.NodeID
	// VM is set if the command is for a step of that VM, and must be in the Reply.
	VM string
	// Deadline, if set, is when the driver gives up on the command.
	Deadline time.Time

	// A Read with Until may be answered as late as that, for as long as the state is Was.
	Was   providers.State
	Until time.Time

	// Operation is what to Send.
	Operation fleet.Operation
	// Powered lists, for Clear, the nodes that would lose power. Dependents lists the others that
	// are taken to be off, and that could not run without the node.
	Powered, Dependents []fleet.NodeID
	// Report is what to Journal, or has the step of a Move, a Drain, a Prepare or a Resume.
	Report Report

	// For a Move, Expected names the guests that the plan has reckoned with on the
	// step's host. JustStarted says that its hypervisor may not answer yet.
	Expected    map[string]bool
	JustStarted bool
}

// CommandKind says what a Command asks for.
type CommandKind uint8

// The kinds of command.
const (
	// Read asks the node's device for its state.
	Read CommandKind = iota
	// Send sends an operation to the node's device.
	Send
	// CheckReady runs the node's ready checks.
	CheckReady
	// Clear asks whether the node may still be stopped: it is idle, the store
	// does not object, and the nodes in Powered and Dependents are off. An error says why not.
	Clear
	// Drain takes the node out of its scheduler's service. An error says why it may not be stopped after all.
	Drain
	// Prepare runs the node's before_stop hooks. An error calls the stop off.
	Prepare
	// Resume ends a Drain.
	Resume
	// PowerCycle switches off a node that has failed to boot, if it is due one more boot before its quarantine.
	// It has the fields of a Clear. A reply with the state Off has the start sent again.
	PowerCycle
	// Journal makes a Report durable.
	Journal
	// Move carries out a step of a VM, and is answered once it is seen to have had its effect.
	Move
)

func (k CommandKind) String() string {
	return [...]string{"read", "send", "ready checks", "last checks before the stop", "drain", "hooks before the stop", "resume", "power cycle", "journal", "move"}[k]
}

// Reply is the result of a Command.
type Reply struct {
	Node fleet.NodeID
	VM   string
	// State is the answer to a Read.
	State providers.State
	// StartFailure is, for a Read that found the node off, why its device has given up on a start.
	StartFailure string
	// NotOff is, for a Clear, the power of those of its nodes that stand in the way.
	NotOff map[fleet.NodeID]fleet.Power
	// Unfinished says, for a Drain, that it has begun and must be asked for again.
	Unfinished bool
	// Fallback says, for a Send, which power blocks failed before another took the command.
	Fallback string
	Err      error
}

// Report is a turn in the life of a step.
type Report struct {
	Step    planner.Step
	Outcome Outcome
	// Cause says why the step failed or was skipped.
	Cause error
	// Seen is the power of the step's last reading, or Unknown if that failed.
	Seen fleet.Power
	// Cut says that the stop is a cut from its beginning, and Forced that a cut has followed its shutdown.
	Cut, Forced bool
	// Notes says what went otherwise than expected on the way: a fallback, or a shutdown that was not taken.
	Notes string
	// Adopts is set when napctl is what brings the node up.
	Adopts bool
	// FailedBoot says of a failed start that the device took the command, and that the node then never came on or never became ready.
	FailedBoot bool
	// Phase is the node's when the step began. For a stop, Stopping means that
	// an earlier run began it, and Unready that the node had been given up on.
	Phase planner.Phase
	// Took is the time since the step began.
	Took time.Duration
	// Guest is, for a step of a VM, that VM as the step leaves it if it goes well.
	Guest planner.Guest
}

// Outcome is what a Report tells.
type Outcome uint8

// The outcomes. Begun and Cutting come just before a command is sent, and the
// others end a step.
const (
	Begun Outcome = iota
	Cutting
	Done
	Failed
	// Skipped steps sent nothing.
	Skipped
)

// Ends reports whether the outcome is a step's last.
func (o Outcome) Ends() bool { return o >= Done }

func (o Outcome) String() string {
	return [...]string{"begun", "cutting", "done", "failed", "skipped"}[o]
}

// PowerOf returns the power that a device's state means. One that is starting
// or stopping draws power, and may be running something.
func PowerOf(state providers.State) fleet.Power {
	switch state {
	case providers.Unknown:
		return fleet.Unknown
	case providers.Off:
		return fleet.Off
	default:
		return fleet.On
	}
}
