package server

import (
	"net/http"

	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/util/collect"
)

type managersJSON struct {
	Managers []engine.Status `json:"managers"`
}

// withoutNulls keeps the document's promise of lists and maps.
func withoutNulls(s engine.Status) engine.Status {
	s.Children, s.Peers, s.Decisions = collect.OrEmpty(s.Children), collect.OrEmpty(s.Peers), collect.OrEmpty(s.Decisions)
	if s.Sensors == nil {
		s.Sensors = map[string]engine.Reading{}
	}
	return s
}

func getManagers(c *call) (any, error) {
	return managersJSON{collect.Map(c.managers.Statuses(), withoutNulls)}, nil
}

func getManager(c *call) (any, error) {
	for _, status := range c.managers.Statuses() {
		if status.Name == c.PathValue("name") {
			return withoutNulls(status), nil
		}
	}
	return nil, refuse(http.StatusNotFound, "no manager is named %q", c.PathValue("name"))
}

type profileRequest struct {
	Profile string `json:"profile"`
}

func setProfile(c *call, body profileRequest) (any, error) {
	return empty{}, c.managers.SetProfile(c.Context(), c.name, c.PathValue("name"), body.Profile)
}

type stopRequest struct {
	Clear bool `json:"clear"`
}

func stopManager(c *call, body stopRequest) (any, error) {
	return empty{}, c.managers.Stop(c.Context(), c.name, c.PathValue("name"), body.Clear)
}

func startManager(c *call, _ empty) (any, error) {
	return empty{}, c.managers.Start(c.Context(), c.name, c.PathValue("name"))
}

type eventRequest struct {
	Event string `json:"event"`
}

func raiseEvent(c *call, body eventRequest) (any, error) {
	return empty{}, c.managers.Raise(c.Context(), c.name, c.PathValue("name"), body.Event)
}

func arrive(c *call, object engine.Object) (any, error) {
	return empty{}, c.managers.Arrive(c.Context(), c.name, object)
}

func leave(c *call, _ empty) (any, error) {
	return empty{}, c.managers.Leave(c.Context(), c.name, c.PathValue("name"))
}

func getDecisions(c *call) (any, error) {
	return map[string][]engine.Decision{"decisions": c.daemon.Board.Decisions()}, nil
}
