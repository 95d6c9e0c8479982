package libvirt

import (
	"context"
	"sync"
)

// turns bounds how many callers use a thing at one time. The zero value is ready to use.
type turns struct{ slots sync.Map }

// take waits until fewer than limit hold the key. A key always has the same limit.
func (t *turns) take(ctx context.Context, key string, limit int) (release func(), _ error) {
	entry, _ := t.slots.LoadOrStore(key, make(chan struct{}, limit))
	slots := entry.(chan struct{})
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
