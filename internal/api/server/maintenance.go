package server

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

func getHolds(c *call) (any, error) {
	ledger, err := c.site.ReadLedger(c.Context())
	if err != nil {
		return nil, err
	}
	type holdJSON struct {
		Nodes  []string  `json:"nodes"`
		Absent bool      `json:"absent"`
		By     string    `json:"by"`
		Reason string    `json:"reason"`
		Since  time.Time `json:"since"`
		Until  time.Time `json:"until,omitzero"`
	}
	inForce := collect.Filter(ledger.Holds, func(h state.Hold) bool { return !h.HasEnded(c.site.Now()) })
	holds := collect.Map(inForce, func(h state.Hold) holdJSON { return holdJSON(h) })
	return map[string][]holdJSON{"holds": holds}, nil
}

type holdRequest struct {
	Nodes   string  `json:"nodes"`
	Absent  bool    `json:"absent"`
	Reason  words   `json:"reason"`
	Seconds float64 `json:"seconds,omitzero"`
}

type heldJSON struct {
	changedJSON
	Until time.Time `json:"until,omitzero"`
}

func hold(c *call, body holdRequest) (any, error) {
	if body.Nodes == "" {
		return nil, errNoNodes
	}
	length, err := term(body.Seconds)
	if err != nil {
		return nil, err
	}
	held, running, err := c.service.Hold(c.Context(), []string{body.Nodes}, body.Absent, string(body.Reason), length)
	return heldJSON{changedJSON{held.Nodes, running}, held.Until}, err
}

type nodesRequest struct {
	Nodes string `json:"nodes"`
}

func unhold(c *call, body nodesRequest) (any, error) {
	if body.Nodes == "" {
		return nil, errNoNodes
	}
	freed, err := c.service.Unhold(c.Context(), []string{body.Nodes})
	return changedJSON{collect.OrEmpty(freed), nil}, err
}

func unquarantine(c *call, body nodesRequest) (any, error) {
	if body.Nodes == "" {
		return nil, errNoNodes
	}
	cleared, err := c.service.Unquarantine(c.Context(), []string{body.Nodes})
	return changedJSON{collect.OrEmpty(cleared), nil}, err
}

type markRequest struct {
	Nodes string `json:"nodes"`
	Power string `json:"power"`
}

func mark(c *call) (any, error) {
	// A mark is in no ledger, so nothing else would notice it before the next observation.
	defer c.daemon.ObserveSoon()
	return taking(func(c *call, body markRequest) (any, error) {
		power, err := fleet.ParsePower(body.Power)
		if err != nil {
			return nil, malformed("power is on, off or unknown")
		}
		if body.Nodes == "" {
			return nil, errNoNodes
		}
		marked, readable, err := c.service.Mark(c.Context(), []string{body.Nodes}, power)
		return changedJSON{marked, readable}, err
	})(c)
}

type pauseRequest struct {
	Seconds float64 `json:"seconds"`
	Reason  words   `json:"reason"`
}

type pauseJSON struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"`
}

func pause(c *call, body pauseRequest) (any, error) {
	length, err := term(body.Seconds)
	if err != nil {
		return nil, err
	}
	paused, err := c.service.Pause(c.Context(), length, string(body.Reason))
	if err != nil {
		return nil, err
	}
	return pauseJSON(*paused), nil
}

type unpausedJSON struct {
	WasPaused bool   `json:"was_paused"`
	Frozen    string `json:"frozen"`
}

func unpause(c *call, _ empty) (any, error) {
	wasPaused, frozen, err := c.service.Unpause(c.Context())
	return unpausedJSON{wasPaused, frozen}, err
}
