package dispatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/napctl/napctl/providers"
)

// The executor decides by these whether to send a command again, and whether to go on waiting.
func TestAMemberPassesOnThatADeviceIsBusyOrHasGivenUp(t *testing.T) {
	var here outcome
	here.State, here.StartFailure, here.err = providers.Off, "no power budget", fmt.Errorf("%w: not ready", providers.ErrTransient)
	text, err := json.Marshal(here.sent())
	var sent sentOutcome
	if err := errors.Join(err, json.Unmarshal(text, &sent)); err != nil {
		t.Fatal(err)
	}
	if there := sent.received(); there.StartFailure != here.StartFailure || !errors.Is(there.err, providers.ErrTransient) || errors.Is(there.err, providers.ErrUnconfirmed) {
		t.Errorf("%+v arrived as %+v", here, there)
	}
}
