package state

import (
	"slices"
	"time"
)

// Claim says that a process may be about to send a command to some devices. It is made just before, and given
// up just after. Only a store whose lock can be lost has any. Its JSON form is part of the stored format.
type Claim struct {
	// Sender is a random name of the process, and By what a person knows it as.
	Sender string `json:"sender"`
	By     string `json:"by"`
	// Epoch is the ledger's when the claim was made.
	Epoch int `json:"epoch"`
	// Action is a step's. For that of a VM, Nodes has its hosts.
	Action string    `json:"action"`
	VM     string    `json:"vm,omitzero"`
	Nodes  []string  `json:"nodes"`
	Since  time.Time `json:"since"`
}

func (c Claim) equals(other Claim) bool {
	return c.Sender == other.Sender && c.Epoch == other.Epoch && c.Action == other.Action && c.VM == other.VM &&
		slices.Equal(c.Nodes, other.Nodes) && c.Since.Equal(other.Since)
}
