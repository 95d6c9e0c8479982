package engine

import "github.com/napctl/napctl/fleet"

// NodeRequest is the nodes that a manager has, and how many it asks for. Its lists must not be changed.
type NodeRequest struct {
	Name string
	// Pool is Has without the nodes of the manager's children. Unless it is Blocked, the manager demands Wants nodes of
	// Pool.
	Has, Pool []fleet.NodeID
	Wants     int
	Blocked   bool
}

// NodeRequests replaces Changes for a caller that stores nothing. hasChanged is false if no manager has changed.
func (e *Engine) NodeRequests() (requests []NodeRequest, hasChanged bool) {
	if len(e.changed) == 0 {
		return nil, false
	}
	clear(e.changed)
	for _, m := range e.inOrder() {
		requests = append(requests, NodeRequest{m.Name, m.has, m.pool(), m.wanted(), m.blocked})
	}
	return requests, true
}
