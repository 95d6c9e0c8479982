package state

import (
	"slices"
	"time"
)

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
