package engine

import (
	"github.com/napctl/napctl/fleet"
)

// Claim is what a manager has and asks for. Its lists must not be altered.
type Claim struct {
	Name string
	// Unless it is Blocked, it demands Wants of the nodes in Pool, which is Has without its children's.
	Has, Pool []fleet.NodeID
	Wants     int
	Blocked   bool
}

// Claims takes the place of Changes for a caller that stores nothing. It is false if no manager has changed.
func (e *Engine) Claims() (claims []Claim, hasChanged bool) {
	if len(e.changed) == 0 {
		return nil, false
	}
	clear(e.changed)
	for _, m := range e.inOrder() {
		claims = append(claims, Claim{m.Name, m.has, m.pool(), min(m.wants, len(m.pool())), m.blocked})
	}
	return claims, true
}
