package control

import (
	"context"
	"errors"
)

// TellSchedulers takes the nodes that can have no job out of their schedulers' service, and puts back those that can.
// The caller must not hold the run lock.
func (c *Controller) TellSchedulers(ctx context.Context) (err error) {
	for _, scheduler := range c.schedulers {
		err = errors.Join(err, scheduler.Tell(ctx, c.Workspace))
	}
	return err
}
