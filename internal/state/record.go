package state

import (
	"time"

	"github.com/napctl/napctl/fleet"
)

// Record is what is remembered of one node. The zero value is a node that has
// never been seen. Its JSON form is part of the stored format.
type Record struct {
	// Adopted says that napctl may stop the node, as long as its device's identity is still AdoptedDevice. Pointing a
	// node's name at another machine must not give napctl the right to stop that machine.
	Adopted       bool   `json:"adopted,omitzero"`
	AdoptedDevice string `json:"adopted_device,omitzero"`
	// Disowned says that `adopt --undo` took a discovered node back. Only `adopt` adopts it again.
	Disowned bool `json:"disowned,omitzero"`
	// Machines has a line for each device that has reported its machine's identity: the device, a tab, and the identity.
	Machines string `json:"machines,omitzero"`
	// Replaced says which device has answered as another machine, and so ended the adoption.
	Replaced string `json:"replaced,omitzero"`

	// Declared says that a run has acted on a configuration with this node in it.
	// Needs is the host list of the nodes that its needs named then.
	Declared bool   `json:"declared,omitzero"`
	Needs    string `json:"needs,omitzero"`
	// Discovery is the discover block that found the node, if one did.
	Discovery string `json:"discovery,omitzero"`

	// LastSeen is the power at the last successful reading, and Since is when the node was first seen with that power.
	// Since is zero if the node has never been seen with another power.
	LastSeen fleet.Power `json:"last_seen,omitzero"`
	Since    time.Time   `json:"since,omitzero"`
	// Booted is when napctl last began to start the node from off.
	Booted time.Time `json:"booted,omitzero"`
	// Drift marks a node that came on without napctl starting it.
	Drift bool `json:"drift,omitzero"`
	// Unpowered says that the node was last found off because its supply was off.
	Unpowered bool `json:"unpowered,omitzero"`
	// RanWhileHeld says that the node has been on under its present hold, and that napctl has not stopped it since.
	RanWhileHeld bool `json:"ran_while_held,omitzero"`
	// Unreadable, Unready and Busy are the failures of the latest read and checks.
	Unreadable string `json:"unreadable,omitzero"`
	Unready    string `json:"unready,omitzero"`
	Busy       string `json:"busy,omitzero"`
	// Unchecked is why one of the latest checks could not be run at all.
	Unchecked string `json:"unchecked,omitzero"`
	// Mark is used in place of a reading, until there is a reading.
	Mark Mark `json:"mark,omitzero"`
	// Suspended says that Slurm has suspended the node, and that it has not come on since.
	Suspended bool `json:"suspended,omitzero"`
	// Revived says that Slurm has been told since then that the node is still running, and so may have given it jobs.
	Revived bool `json:"revived,omitzero"`
	// DrainedNote is, in quotes, the scheduler's note on the node by which napctl knows its drain where that has no mark.
	DrainedNote string `json:"drained_note,omitzero"`
	// LastSlurmd is when the node's slurmd had last started, as Slurm told it when the node went off.
	// Slurm has heard from the node again once it tells a later time.
	LastSlurmd time.Time `json:"last_slurmd,omitzero"`
	// UnneededSince is when a run first found no use for the running node.
	UnneededSince time.Time `json:"unneeded_since,omitzero"`
	// UnreadySince is when the node was first found on but not ready.
	UnreadySince time.Time `json:"unready_since,omitzero"`
	// Starting and Stopping mark a step that was journalled, and not seen to end.
	Starting bool `json:"starting,omitzero"`
	Stopping bool `json:"stopping,omitzero"`

	FailedStart  Backoff `json:"failed_start,omitzero"`
	FailedStop   Backoff `json:"failed_stop,omitzero"`
	RefusedLogin Backoff `json:"refused_login,omitzero"`
	// RefusedBlocks has a bit for each power block that RefusedLogin is about, the first block's lowest.
	RefusedBlocks uint16 `json:"refused_blocks,omitzero"`

	// Quarantine says why the node is left out until a person clears it, such as "boot failed twice".
	Quarantine string `json:"quarantine,omitzero"`
	// FailedBoots counts the starts in a row that have failed by the node's own fault, if the node has a quarantine_after.
	FailedBoots int `json:"failed_boots,omitzero"`

	Hooks Hooks `json:"hooks,omitzero"`

	// Guests is nil for a node that has never been asked for its VMs.
	Guests *Guests `json:"guests,omitempty"`

	// Updated is when the facts above were true, so that a slow reader does not overwrite newer facts.
	Updated time.Time `json:"updated,omitzero"`
}

// Hooks is what a node's hooks have yet to do, so that any run can finish what another began.
type Hooks struct {
	// ToUndo has a bit for each before_stop hook that has begun and has not been undone, the first hook's lowest.
	ToUndo uint16 `json:"to_undo,omitzero"`
	// WasOff says that the node has been off, and that no hook has begun since.
	WasOff bool `json:"was_off,omitzero"`
	// ToRun counts the after_start hooks that have yet to succeed. They are the last ones.
	ToRun int `json:"to_run,omitzero"`
	// FailedStop is about the hooks that take the node out of service, and FailedResume about those that put it back.
	FailedStop   Backoff `json:"failed_stop,omitzero"`
	FailedResume Backoff `json:"failed_resume,omitzero"`
}

// ArePending reports whether hooks may have to run before the node is in service.
func (h Hooks) ArePending() bool { return h.ToUndo != 0 || h.WasOff || h.ToRun > 0 }

// Mark is a node's power as a user has stated it.
type Mark struct {
	Power fleet.Power `json:"power"`
	By    string      `json:"by"`
	Since time.Time   `json:"since"`
}

// Backoff counts consecutive failures of one kind, and says when to try again.
type Backoff struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
	Cause string    `json:"cause"`
	// Settings is the fingerprint of the power block that failed.
	Settings Fingerprint `json:"settings"`
}
