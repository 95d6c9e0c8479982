// Package machine implements providers.Identifier from the result of the last Read, which saves a login.
package machine

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// placeholders are the values that firmware reports when it has no UUID. The last is OpenBMC's.
var placeholders = [][]byte{
	make([]byte, 16), bytes.Repeat([]byte{0xff}, 16), {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
}

// UUID spells 16 bytes in the order given. It returns "" for a placeholder, or for another length.
func UUID(id []byte) string {
	if len(id) != 16 || slices.ContainsFunc(placeholders, func(placeholder []byte) bool { return bytes.Equal(id, placeholder) }) {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// IDCache holds the machine ID that each device gave at its last Read. The zero value is ready to use.
type IDCache struct{ byIdentity sync.Map }

type result struct {
	id  string
	err error
}

// Record must be called for every Read, even a failed one, so that no ID outlives the next Read.
func (c *IDCache) Record(device fleet.Device, id string, err error) {
	c.byIdentity.Store(device.Identity, result{id, err})
}

// Identify returns the result of the last Read. It reads the device only if there has been no Read yet.
func (c *IDCache) Identify(ctx context.Context, provider providers.Provider, device fleet.Device) (string, error) {
	if _, isKnown := c.byIdentity.Load(device.Identity); !isKnown {
		if _, err := provider.Read(ctx, device); err != nil {
			return "", err
		}
	}
	entry, _ := c.byIdentity.Load(device.Identity)
	last, _ := entry.(result)
	return last.id, last.err
}
