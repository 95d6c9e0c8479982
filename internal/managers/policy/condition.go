package policy

import (
	"iter"
	"time"
)

// Condition makes a demand block follow signals. When or Count may be nil.
type Condition struct {
	When, Count *Expr
	// For is how long When must have held before the demand starts a node.
	For time.Duration
}

// Parts yields every part of the two expressions.
func (c *Condition) Parts() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { _ = c.When.walk(yield) && c.Count.walk(yield) }
}
