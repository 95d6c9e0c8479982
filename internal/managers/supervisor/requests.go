package supervisor

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// request is what a user asks of a manager. It is data, since another member may have to execute it.
type request struct {
	Verb verb   `json:"verb"`
	User string `json:"user"`
	// Object has only its Name, unless it arrives.
	Object engine.Object `json:"object"`
	// Argument is a profile or an event.
	Argument string `json:"argument,omitzero"`
}

type verb string

const (
	settingProfile verb = "profile"
	stopping       verb = "stop"
	clearing       verb = "clear"
	starting       verb = "start"
	raising        verb = "raise"
	arriving       verb = "arrive"
	leaving        verb = "leave"
)

// SetProfile gives a manager another profile.
func (s *Supervisor) SetProfile(ctx context.Context, user, name, profile string) error {
	return s.submit(ctx, request{settingProfile, user, engine.Object{Name: name}, profile})
}

// Stop ends a manager. With clearDemand it also clears the manager's demand.
func (s *Supervisor) Stop(ctx context.Context, user, name string, clearDemand bool) error {
	r := request{stopping, user, engine.Object{Name: name}, ""}
	if clearDemand {
		r.Verb = clearing
	}
	return s.submit(ctx, r)
}

// Start restarts a manager that was stopped.
func (s *Supervisor) Start(ctx context.Context, user, name string) error {
	return s.submit(ctx, request{starting, user, engine.Object{Name: name}, ""})
}

// Raise makes a manager handle an event.
func (s *Supervisor) Raise(ctx context.Context, user, name, event string) error {
	return s.submit(ctx, request{raising, user, engine.Object{Name: name}, event})
}

// Arrive adds an object.
func (s *Supervisor) Arrive(ctx context.Context, user string, object engine.Object) error {
	return s.submit(ctx, request{arriving, user, object, ""})
}

// Leave removes an object that has arrived.
func (s *Supervisor) Leave(ctx context.Context, user, name string) error {
	return s.submit(ctx, request{leaving, user, engine.Object{Name: name}, ""})
}

// submit executes a request on the right member, and returns once the change is stored.
func (s *Supervisor) submit(ctx context.Context, r request) error {
	if s.workspace.Member != nil {
		return s.peers.relay(ctx, r)
	}
	return s.execute(ctx, r)
}

// execute applies a request here, and stores the change. It holds saving throughout. Otherwise the change could be dropped
// without an error if another member took the manager in between.
func (s *Supervisor) execute(ctx context.Context, r request) (err error) {
	var nodes []fleet.NodeID
	if r.Object.Nodes != "" {
		if nodes, err = nodeset.Find(s.workspace.Config.Fleet, r.Object.Nodes); err != nil {
			return engine.Refusal(engine.ErrInvalid, "%w", err)
		}
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	var summary string
	s.update(func() {
		switch {
		case s.engine == nil:
			err = engine.Refusal(engine.ErrInvalid, "the managers have not begun, since the devices are still being read")
		case s.workspace.Member != nil && !s.peers.isForThisMember(r):
			err = errMoving
		default:
			summary, err = s.change(s.workspace.Now(), r, nodes)
		}
	})
	if err != nil {
		return err
	}
	return s.store(ctx, r.User, summary)
}

// change applies a request to the engine, and returns a summary for the history. The caller holds mu.
func (s *Supervisor) change(now time.Time, r request, nodes []fleet.NodeID) (summary string, err error) {
	switch e, name := s.engine, r.Object.Name; r.Verb {
	case settingProfile:
		return "gave " + name + " the profile " + r.Argument, e.SetProfile(now, r.User, name, r.Argument)
	case stopping:
		return "stopped " + name, e.Stop(now, r.User, name, false)
	case clearing:
		return "stopped " + name + ", and cleared its demand", e.Stop(now, r.User, name, true)
	case starting:
		return "started " + name, e.Start(now, r.User, name)
	case raising:
		return "raised " + r.Argument + " at " + name, e.Raise(now, name, r.Argument)
	case arriving:
		return name + " arrived", e.Arrive(now, r.Object, nodes)
	case leaving:
		if err = e.Leave(now, name); err == nil {
			maps.DeleteFunc(s.world.samples, func(key sampleKey, _ engine.Sample) bool { return key.object == name })
			s.adoptTerm(name)
		}
		return name + " left", err
	default:
		return "", fmt.Errorf("this member's napctl does not know the request %q", r.Verb)
	}
}
