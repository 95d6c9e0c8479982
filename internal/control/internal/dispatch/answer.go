package dispatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

// answer is one outcome of an order, with all the nodes that had that outcome. A healthy fleet of any size therefore needs only a few.
type answer struct {
	Nodes string `json:"nodes"`
	// Machines is by node. It is apart from the outcome, since no two nodes have the same.
	Machines map[string]devices.Machines `json:"machines,omitempty"`
	sentOutcome
}

type sentOutcome struct {
	State        providers.State `json:"state,omitzero"`
	Unreadable   *sentError      `json:"unreadable,omitempty"`
	Disagreement string          `json:"disagreement,omitzero"`
	Fallback     string          `json:"fallback,omitzero"`
	StartFailure string          `json:"start_failure,omitzero"`
	LacksFeed    bool            `json:"lacks_feed,omitzero"`
	Refused      devices.Blocks  `json:"refused,omitzero"`
	Refusal      *sentError      `json:"refusal,omitempty"`
	Barred       bool            `json:"barred,omitzero"`
	MayBeUp      bool            `json:"may_be_up,omitzero"`
	Unready      *sentError      `json:"unready,omitempty"`
	Busy         *sentError      `json:"busy,omitempty"`

	Listed   bool              `json:"listed,omitzero"`
	Guests   []providers.Guest `json:"guests,omitempty"`
	Unlisted *sentError        `json:"unlisted,omitempty"`
	ListedAt time.Time         `json:"listed_at,omitzero"`

	Measured providers.Measurement `json:"measured,omitzero"`
	Err      *sentError            `json:"error,omitempty"`
}

// sentError is an error as it travels between members. It keeps its text, and which of the known errors it wraps.
type sentError struct {
	Text  string   `json:"text"`
	Kinds []string `json:"kinds,omitempty"`
}

var errorKinds = []struct {
	name string
	err  error
}{
	{"refused", providers.ErrRefused}, {"unreachable", providers.ErrUnreachable}, {"unconfirmed", providers.ErrUnconfirmed},
	{"gone", providers.ErrGone}, {"no_target", providers.ErrNoTarget}, {"vetoed", executor.ErrVetoed}, {"old_epoch", fence.ErrOldEpoch},
	{"local", providers.ErrLocal}, {"transient", providers.ErrTransient}, {"cannot_run", check.ErrCannotRun},
}

func (e *sentError) Error() string { return e.Text }

func (e *sentError) Is(target error) bool {
	for _, kind := range errorKinds {
		if kind.err == target {
			return slices.Contains(e.Kinds, kind.name)
		}
	}
	return false
}

func send(err error) *sentError {
	if err == nil {
		return nil
	}
	sent := &sentError{Text: err.Error()}
	for _, kind := range errorKinds {
		if errors.Is(err, kind.err) {
			sent.Kinds = append(sent.Kinds, kind.name)
		}
	}
	return sent
}

func (e *sentError) received() error {
	if e == nil {
		return nil
	}
	return e
}

func (o outcome) sent() sentOutcome {
	s := sentOutcome{
		State: o.State, Unreadable: send(o.Unreadable), Disagreement: o.Disagreement, Fallback: o.Fallback, LacksFeed: o.LacksFeed, Refused: o.Refused, Refusal: send(o.Refusal),
		StartFailure: o.StartFailure, Barred: o.Barred, MayBeUp: o.MayBeUp, Unready: send(o.Unready), Busy: send(o.Busy), Measured: o.measured, Err: send(o.err),
	}
	if o.Listing != nil {
		s.Listed, s.Guests, s.Unlisted, s.ListedAt = true, o.Listing.Guests, send(o.Listing.Err), o.Listing.At
	}
	return s
}

func (s sentOutcome) received() outcome {
	o := outcome{measured: s.Measured, err: s.Err.received(), Probe: devices.Probe{
		Reading: devices.Reading{
			State: s.State, Unreadable: s.Unreadable.received(), Disagreement: s.Disagreement, Fallback: s.Fallback, LacksFeed: s.LacksFeed,
			Refused: s.Refused, Refusal: s.Refusal.received(), StartFailure: s.StartFailure,
		},
		Barred: s.Barred, MayBeUp: s.MayBeUp, Unready: s.Unready.received(), Busy: s.Busy.received(),
	}}
	if s.Listed {
		o.Listing = &devices.Listing{Guests: s.Guests, Err: s.Unlisted.received(), At: s.ListedAt}
	}
	return o
}

func foldOutcomes(f *fleet.Fleet, ids []fleet.NodeID, outcomes []outcome) (answers []answer) {
	places, nodes := map[string]int{}, [][]fleet.NodeID{}
	for i, out := range outcomes {
		sent := out.sent()
		text, _ := json.Marshal(sent) // If it fails here, it fails again when the reply is made.
		place, known := places[string(text)]
		if !known {
			place, places[string(text)] = len(answers), len(answers)
			answers, nodes = append(answers, answer{sentOutcome: sent, Machines: map[string]devices.Machines{}}), append(nodes, nil)
		}
		nodes[place] = append(nodes[place], ids[i])
		if out.Machines != "" {
			answers[place].Machines[f.Nodes[ids[i]].Name] = out.Machines
		}
	}
	for i := range answers {
		answers[i].Nodes = nodeset.Fold(f, nodes[i])
	}
	return answers
}

func unfoldOutcomes(f *fleet.Fleet, ids []fleet.NodeID, answers []answer) ([]outcome, error) {
	places := make(map[fleet.NodeID]int, len(ids))
	received := make([]outcome, len(answers))
	for place, a := range answers {
		named, err := find(f, a.Nodes)
		if err != nil {
			return nil, err
		}
		received[place] = a.received()
		for _, id := range named {
			places[id] = place
		}
	}
	outcomes := make([]outcome, len(ids))
	for i, id := range ids {
		place, found := places[id]
		if !found {
			return nil, fmt.Errorf("the member's answer leaves out %s", f.Nodes[id].Name)
		}
		outcomes[i] = received[place]
		outcomes[i].Machines = answers[place].Machines[f.Nodes[id].Name]
	}
	return outcomes, nil
}
