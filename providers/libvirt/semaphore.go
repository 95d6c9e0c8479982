package libvirt

import (
	"context"
	"sync"
)

// keyedSemaphore is a set of semaphores, one for each key. The zero value is ready to use.
type keyedSemaphore struct{ slots sync.Map }

// acquire waits until fewer than limit hold the key. A key always has the same limit.
func (s *keyedSemaphore) acquire(ctx context.Context, key string, limit int) (release func(), _ error) {
	entry, _ := s.slots.LoadOrStore(key, make(chan struct{}, limit))
	slots := entry.(chan struct{})
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
