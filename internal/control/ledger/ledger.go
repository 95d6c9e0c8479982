// Package ledger records what people and programs ask of a site: leases, holds, pauses, caps, adoptions, marks, overlays,
// submitted VMs and the managers' state. None of that switches a node or needs the run lock. The next run acts on it.
package ledger

// ForbiddenError refuses what only a lease's owner or an administrator may do.
type ForbiddenError string

func (e ForbiddenError) Error() string { return string(e) }

// NotFoundError says that what was named does not exist.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// NamesError refuses host lists that do not parse, or that name no node.
type NamesError struct{ Err error }

func (e NamesError) Error() string { return e.Err.Error() }
func (e NamesError) Unwrap() error { return e.Err }
