package views

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/state"
)

func TestAStatusFromTheDaemonKeepsItsSignals(t *testing.T) {
	signals := map[string]state.Signal{
		"queued": {Value: 9, At: time.Date(2027, 1, 4, 8, 0, 0, 0, time.UTC), Fault: "no answer"}, "unread": {Fault: "no answer"},
	}
	text, err := json.Marshal(Status{Fleet: &fleet.Fleet{}, Observation: &observe.Observation{Ledger: &state.Ledger{Signals: signals}}})
	if err != nil {
		t.Fatal(err)
	}
	var received Status
	if err := json.Unmarshal(text, &received); err != nil || !reflect.DeepEqual(received.Ledger.Signals, signals) {
		t.Errorf("got %+v, %v from %s", received.Ledger.Signals, err, text)
	}
}
