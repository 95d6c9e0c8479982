// Package machine serves providers.Identifier from what a Read has found out, so that it costs no login.
package machine

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// placeholders are what firmware gives for want of a UUID. The last is OpenBMC's.
var placeholders = [][]byte{
	make([]byte, 16), bytes.Repeat([]byte{0xff}, 16), {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
}

// UUID spells 16 bytes in the order given. It returns "" for a placeholder, or for another length.
func UUID(id []byte) string {
	for _, placeholder := range placeholders {
		if len(id) != len(placeholder) || bytes.Equal(id, placeholder) {
			return ""
		}
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// Answers has what each device said at its last Read. The zero value is ready to use.
type Answers struct {
	mu         sync.Mutex
	byIdentity map[string]answer
}

type answer struct {
	id  string
	err error
}

// Note is for every Read, failed ones too, so that no answer outlives the next Read.
func (a *Answers) Note(device fleet.Device, id string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byIdentity == nil {
		a.byIdentity = map[string]answer{}
	}
	a.byIdentity[device.Identity] = answer{id, err}
}

// Identify returns the answer of the last Read. It reads the device only if there has been none.
func (a *Answers) Identify(ctx context.Context, reader providers.Provider, device fleet.Device) (string, error) {
	last, isKnown := a.last(device)
	if !isKnown {
		if _, err := reader.Read(ctx, device); err != nil {
			return "", err
		}
		last, _ = a.last(device)
	}
	return last.id, last.err
}

func (a *Answers) last(device fleet.Device) (answer, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last, isKnown := a.byIdentity[device.Identity]
	return last, isKnown
}
